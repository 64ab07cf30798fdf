package test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"kpipe/internal/sandbox/broker"
	"kpipe/internal/testenv/apache"
)

// java is a driver from interop/kafka/src. Each takes the brokers first.
func (w *world) java(class string, args ...string) stage {
	return stage{args: apache.Java(kafkaHome(), apache.SmallJVM, class, append([]string{w.apache().Brokers()}, args...)...)}
}

// A sample is a record. Its fields are the key, the value, and each header's name and value.
type sample struct {
	timestamp int64
	fields    [][]byte
}

// String is the form of interop/kafka/src/Lines.java.
func (s sample) String() string {
	text := fmt.Sprint(s.timestamp)
	for _, field := range s.fields {
		if field == nil {
			text += " null"
		} else {
			text += fmt.Sprintf(" x%x", field)
		}
	}
	return text
}

// row is the sample as kwrite's input.
func (s sample) row() string {
	var fields []string
	for _, field := range s.fields {
		if field == nil {
			fields = append(fields, "null")
		} else {
			fields = append(fields, `{"__base64__":"`+base64.StdEncoding.EncodeToString(field)+`"}`)
		}
	}
	var headers []string
	for header := range slices.Chunk(fields[2:], 2) {
		headers = append(headers, fmt.Sprintf(`{"key":%s,"value":%s}`, header[0], header[1]))
	}
	return fmt.Sprintf(`{"__timestamp__":%d,"__key__":%s,"__value__":%s,"__headers__":[%s]}`+"\n", s.timestamp, fields[0], fields[1], strings.Join(headers, ","))
}

// parseSample reads a line of kcat-read's by the rules of docs/line-format.md, with none of the programs' code.
func (w *world) parseSample(line string) sample {
	row := gjson.Parse(line)
	cells := []gjson.Result{row.Get("__key__"), row.Get("__value__")}
	for _, header := range row.Get("__headers__").Array() {
		cells = append(cells, header.Get("key"), header.Get("value"))
	}
	s := sample{timestamp: row.Get("__timestamp__").Int()}
	for _, cell := range cells {
		var field []byte
		switch encoded := cell.Get("__base64__"); {
		case cell.Type == gjson.String:
			var text string
			w.must(json.Unmarshal([]byte(cell.Raw), &text))
			field = append([]byte{}, text...)
		case encoded.Exists():
			w.must(json.Unmarshal([]byte(encoded.Raw), &field))
		case cell.Type != gjson.Null:
			field = []byte(cell.Raw)
		}
		s.fields = append(s.fields, field)
	}
	return s
}

// samples pairs every awkward key with every awkward value, and adds keys of each length for the partitioner.
func samples() []sample {
	awkward := [][]byte{
		nil, {}, []byte("null"), []byte("plain"), []byte("订单 \U0001F600"), []byte("a\nb\t\"\\\x00"), {0xff, 0xfe, 0, 0x80},
		[]byte(`{"a": [1.50, 12345678901234567890]}`), []byte(`{"__base64__":"AP8="}`), []byte(`{"__wave__":1}`), bytes.Repeat([]byte("long "), 400),
	}
	var all []sample
	add := func(fields ...[]byte) { all = append(all, sample{1 + int64(len(all))*3_000_000_007, fields}) }
	for _, key := range awkward {
		for _, value := range awkward {
			add(key, value)
		}
		add([]byte("k"), []byte("v"), []byte("h"), key, []byte{}, key, []byte("名"), nil, []byte("h"), []byte("again"))
	}
	random := rand.NewChaCha8([32]byte{})
	for length := range 100 {
		key := make([]byte, length)
		_, _ = random.Read(key) // it never fails
		add(key, awkward[len(awkward)-1])
	}
	return all
}

// codecs are in the order of their numbers in a record batch.
var codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// Java and kwrite each write the samples under every codec, and in transactions that commit and abort.
// Java and kcat-read must then both find the same in both topics, with each key in the same partition.
func TestJavaAndOurProgramsAgreeOnRecords(t *testing.T) {
	forEachClient(t, func(w *world) {
		w.apache()
		theirs, ours, copied, all := w.prefix+"java", w.prefix+"kwrite", w.prefix+"copy", samples()
		for _, topic := range []string{theirs, ours, copied} {
			w.must(w.createTopic(broker.Topic{Name: topic, Partitions: 7}))
		}
		w.writeWithJava(theirs, all)
		w.writeWithKwrite(ours, all)
		w.run(words("kcat-read -t %s --checkpoint ckpt --wave-records 500", theirs), words("kwrite -t %s --checkpoint ckpt", copied))

		topics := []string{theirs, ours, copied}
		byJava, byUs := w.readWithJava(topics), w.readWithKcatRead(topics)
		var want, got []string
		for _, s := range all {
			want = append(want, slices.Repeat([]string{s.String()}, len(codecs)+2)...)
		}
		for _, line := range byJava["java"] {
			got = append(got, strings.SplitN(line, " ", 2)[1])
		}
		w.sameLines("the samples, and what Java read from Java", want, got)
		for _, topic := range []string{"java", "kwrite", "copy"} {
			w.sameLines("Java and kcat-read in topic "+topic, byJava[topic], byUs[topic])
			w.sameLines("Java's topic and topic "+topic, withoutKeylessPartitions(byJava["java"]), withoutKeylessPartitions(byJava[topic]))
		}
		for _, topic := range []string{theirs, ours} {
			if used := w.codecsIn(topic, len(want)); len(used) != len(codecs) {
				w.t.Errorf("topic %s has only the codecs %v", topic, used)
			}
		}
	})
}

func (w *world) writeWithJava(topic string, all []sample) {
	var sends, orders strings.Builder
	for _, s := range all {
		fmt.Fprintln(&sends, "send", topic, s)
	}
	for _, codec := range codecs {
		fmt.Fprintf(&orders, "open compression.type=%s\n%sclose\n", codec, &sends)
	}
	// Java speaks Kafka 4's transactions, in which each of these has an epoch of its own.
	fmt.Fprintf(&orders, "open transactional.id=%s\n", topic)
	for _, end := range []string{"abort", "commit", "abort", "commit"} {
		fmt.Fprintf(&orders, "begin\n%s%s\n", &sends, end)
	}
	w.must(os.WriteFile(w.path("orders"), []byte(orders.String()+"close\n"), 0o666))
	produce := w.java("Produce")
	produce.stdin = "orders"
	w.run(produce)
	w.awaitMarkers(topic)
}

func (w *world) writeWithKwrite(topic string, all []sample) {
	var rows strings.Builder
	for _, s := range all {
		rows.WriteString(s.row())
	}
	w.must(os.WriteFile(w.path("rows"), []byte(rows.String()), 0o666))
	write := func(flags string) {
		w.run(stage{args: strings.Fields("kwrite -t " + topic + " " + flags), stdin: "rows"})
	}
	for _, codec := range codecs {
		write("--compression " + codec)
	}
	for range 2 {
		before := w.logSize(topic, false)
		cut := w.start(words("kwrite -t %s --atomic --trust-eof", topic))
		w.must(cut.feed(rows.String()))
		w.await("the records that are to be aborted", func() bool { return w.logSize(topic, false) >= before+int64(len(all)) })
		w.must(cut.feed("not JSON\n"))
		if codes, err := cut.closeAndWait(); err != nil || !codesMatch("3", codes) {
			w.t.Fatalf("a run with a dirty record ended with %v, %v: %s", codes, err, &cut.stderr)
		}
		w.awaitMarkers(topic)
		write("--atomic")
	}
}

// logSize adds up a topic's end offsets.
func (w *world) logSize(topic string, committed bool) (size int64) {
	admin := w.admin()
	defer admin.Close()
	list := admin.ListEndOffsets
	if committed {
		list = admin.ListCommittedOffsets
	}
	ends, err := list(w.t.Context(), topic)
	w.must(err)
	w.must(ends.Error())
	for _, end := range ends[topic] {
		size += end.Offset
	}
	return size
}

func (w *world) awaitMarkers(topic string) {
	w.await("the transaction's markers", func() bool { return w.logSize(topic, true) == w.logSize(topic, false) })
}

// readWithJava and readWithKcatRead return the lines "PARTITION SAMPLE" of each topic.
func (w *world) readWithJava(topics []string) map[string][]string {
	lines := map[string][]string{}
	for line := range strings.Lines(w.run(w.java("Consume", topics...))) {
		topic, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		lines[topic] = append(lines[topic], rest)
	}
	return lines
}

func (w *world) readWithKcatRead(topics []string) map[string][]string {
	lines := map[string][]string{}
	for line := range strings.Lines(w.run(words("kcat-read -t %s", strings.Join(topics, ",")))) {
		topic := gjson.Get(line, "__topic__").Str
		lines[topic] = append(lines[topic], fmt.Sprint(gjson.Get(line, "__partition__").Int(), " ", w.parseSample(line)))
	}
	return lines
}

// withoutKeylessPartitions blanks the partition of records without a key, which may go anywhere.
func withoutKeylessPartitions(lines []string) (kept []string) {
	for _, line := range lines {
		fields := strings.Fields(line)
		if fields[2] == "null" {
			fields[0] = "any"
		}
		kept = append(kept, strings.Join(fields, " "))
	}
	return kept
}

func (w *world) sameLines(what string, a, b []string) {
	w.t.Helper()
	sorted := func(lines []string) (text []byte) {
		for _, line := range slices.Sorted(slices.Values(lines)) {
			text = fmt.Appendln(text, line)
		}
		return text
	}
	if d := diff.Diff("first", sorted(a), "second", sorted(b)); d != nil {
		w.t.Errorf("%s differ:\n%.3000s", what, d)
	}
}

// codecsIn lists the codecs of a topic's first records.
func (w *world) codecsIn(topic string, records int) []string {
	client, used := w.kafka(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted())), map[string]bool{}
	defer client.Close()
	for records > 0 {
		fetches := client.PollFetches(w.t.Context())
		w.must(fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { used[codecs[r.Attrs.CompressionType()]] = true })
		records -= fetches.NumRecords()
	}
	return slices.Sorted(maps.Keys(used))
}
