package test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/tidwall/gjson"

	"kpipe/bench/events"
	"kpipe/internal/sandbox/broker"
)

func cells(row string, paths ...string) []string {
	var values []string
	for _, result := range gjson.GetMany(row, paths...) {
		values = append(values, result.Raw)
	}
	return values
}

func (w *world) digest(name string, paths ...string) (d events.Digest) {
	f, err := os.Open(w.path(name))
	w.must(err)
	lines := bufio.NewScanner(f)
	for lines.Scan() {
		d.Add(cells(lines.Text(), paths...)...)
	}
	w.must(errors.Join(lines.Err(), f.Close(), os.Remove(f.Name())))
	return d
}

// TestVolume is the short form of make volume, which sets KPIPE_VOLUME_RECORDS.
func TestVolume(t *testing.T) {
	count := setting("KPIPE_VOLUME_RECORDS", 10_000)
	forEachClient(t, func(w *world) {
		w.must(w.createTopic(broker.Topic{Name: w.prefix + "events", Partitions: 6}))
		w.must(w.createTopic(broker.Topic{Name: w.prefix + "slim", Partitions: 6}))
		w.must(w.maxCompute().Exec("CREATE TABLE slim (`key` STRING, event_id BIGINT, price DOUBLE, region STRING, note STRING);"))
		f, err := os.Create(w.path("in"))
		w.must(err)
		in, maker := bufio.NewWriter(f), events.New(240)
		var want events.Digest
		for range count {
			key, value := maker.Append(nil)
			_, _ = fmt.Fprintf(in, "{\"__key__\":%q,\"__value__\":%s}\n", key, value) // Flush tells
			want.Add(cells(string(value), "user", "event_id", "price", "tag.region", "note")...)
		}
		w.must(errors.Join(in.Flush(), f.Close()))
		redirect := func(s stage, in, out string) stage { s.stdin, s.stdout = in, out; return s }
		w.run(redirect(words("kwrite -t %sevents", w.prefix), "in", ""))

		read, project := words("kcat-read -t %sevents --marks", w.prefix), words("kproj __key__ event_id price region=tag.region note")
		w.run(read, project, words("kwrite -t %sslim", w.prefix))
		w.run(read, project, words("kmc-sink --table slim"))
		w.run(redirect(words("kcat-read -t %sslim", w.prefix), "", "topic"))
		w.run(redirect(words("ksandbox rows slim"), "", "table"))
		topic := w.digest("topic", "__key__", "__value__.event_id", "__value__.price", "__value__.region", "__value__.note")
		table := w.digest("table", "key", "event_id", "price", "region", "note")
		w.t.Logf("source %v, topic %v, table %v", want, topic, table)
		if topic != want || table != want {
			w.t.Error("the counts or checksums differ")
		}
	})
}
