//go:build record

package test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kpipe/internal/sandbox/broker"
	"kpipe/internal/sandbox/mcfake"
	"kpipe/internal/stream"
)

// TestRecordRelease puts the programs in $RELEASE_BIN first on PATH, for all later tests too. If
// $RELEASE is set, it writes testdata/release/$RELEASE with them.
func TestRecordRelease(t *testing.T) {
	if os.Getenv("RELEASE_BIN") == "" {
		t.Fatal("set RELEASE_BIN")
	}
	if err := os.Setenv("PATH", os.Getenv("RELEASE_BIN")+":"+os.Getenv("PATH")); err != nil {
		t.Fatal(err)
	}
	if os.Getenv("RELEASE") == "" {
		return
	}
	r := release(filepath.Join(root, "testdata", "release", os.Getenv("RELEASE")))
	recordFlags(newWorld(t, ""), r)
	recordDumps(newWorld(t, ""), r)
	recordRejects(newWorld(t, ""), r)
	for destination := range releasedJobs {
		for _, outcome := range []string{waveFinished, waveCommitted, waveUncommitted} {
			if destination != "confirm" || outcome == waveFinished { // it never has a wave pending
				t.Run(destination+"-"+outcome, func(t *testing.T) { recordCheckpoint(t, r, destination, outcome) })
			}
		}
	}
}

func (w *world) store(r release, name, text string) {
	w.must(os.MkdirAll(filepath.Dir(r.path(name)), 0o777))
	w.must(os.WriteFile(r.path(name), []byte(text), 0o666))
}

func (w *world) contentsOf(name string) string {
	text, _ := os.ReadFile(w.path(name)) // it may be yet to come
	return string(text)
}

func recordFlags(w *world, r release) {
	var text strings.Builder
	lines := json.NewEncoder(&text)
	commands := strings.Fields("kcat-read kproj kwrite kmc-sink kjob ksandbox")
	for _, program := range commands {
		_, list, _ := strings.Cut(w.run(words("%s --help", program)), "\nCommands:\n")
		list, _, _ = strings.Cut(list, "\n\n")
		for _, match := range regexp.MustCompile(`(?m)^  (\w+)`).FindAllStringSubmatch(list, -1) {
			commands = append(commands, program+" "+match[1])
		}
	}
	for _, command := range commands {
		for _, f := range w.helpFlags(command) {
			for _, kind := range []string{"text", "integer", "duration"} {
				codes, _ := w.start(words("%s %s=%s --help", command, f.Names[0], sampleValues[kind])).closeAndWait()
				if f.Kind != "switch" && codes[0] == 0 {
					f.Kind = kind
					break
				}
			}
			w.must(lines.Encode(f))
		}
	}
	w.store(r, flagsFile, text.String())
}

func recordDumps(w *world, r release) {
	w.fillAwkward()
	w.store(r, "dump.ndjson", w.run(words("kcat-read -t awkward")))
	w.store(r, "dump-marks.ndjson", w.run(words("kcat-read -t awkward --marks --wave-records 5")))
	w.store(r, "plan.ndjson", w.run(words("kcat-read -t awkward --plan --split 4")))
}

func recordRejects(w *world, r release) {
	reject := func(input, command string) {
		program, _, _ := strings.Cut(command, " ")
		w.must(os.WriteFile(w.path("in"), []byte(input), 0o666))
		s := words("%s --max-errors unlimited --rejects %s.rejects", command, program)
		s.stdin = "in"
		w.run(s)
		w.store(r, "rejects-"+program+".ndjson", w.contentsOf(program+".rejects"))
	}
	const rows = `{"__topic__":"prices","__partition__":0,"__offset__":7,"__timestamp__":1555425000000,"__key__":"k","__value__":{"id":1,"price":"free"}}
{"id":2,"price":"4"}
{"id":3,"price":"n/a"}
`
	w.must(w.maxCompute().Exec("CREATE TABLE prices (id BIGINT, price BIGINT)"))
	reject(rows, "kproj id price:int")
	reject("not JSON \xff\n", "kproj --input lines id")
	reject(rows, "kwrite -t prices --create-topic 1 --value price --value-type integer")
	reject(rows, "kmc-sink --table prices")

	// The only record that kcat-read rejects is one too large for a line.
	w.must(w.createTopic(broker.Topic{Name: "large", Configs: map[string]string{"max.message.bytes": "1000000000"}}))
	large := &kgo.Record{Topic: "large", Value: bytes.Repeat([]byte{0xff}, stream.MaxLine/8*7)}
	w.must(w.kafka(kgo.ProducerBatchMaxBytes(1<<29), kgo.BrokerMaxWriteBytes(1<<30)).ProduceSync(w.t.Context(), large).FirstErr())
	reject("", "kcat-read -t large --client go")
}

// recordCheckpoint delivers one wave, and then a second one as far as the outcome says.
func recordCheckpoint(t *testing.T, r release, destination, outcome string) {
	for range 100 { // a wave into a file is pending only for an instant, so the kill can miss it
		w := newWorld(t, "")
		w.createSourceAndDestinations()
		w.produceWave("orders", 1)
		w.run(releasedJob(destination, w.seeds()[0])...)
		w.produceWave("orders", 2)
		want := "1 2 3 4"
		switch {
		case outcome == waveFinished:
			w.run(releasedJob(destination, w.seeds()[0])...)
		case destination == "kafka":
			killKafkaJob(w, outcome)
		case destination == "maxcompute":
			killTableJob(w, outcome)
		default:
			killFileJob(w, outcome)
		}
		var c storedCheckpoint
		w.must(json.Unmarshal([]byte(w.contentsOf("ckpt")), &c))
		if outcome == waveCommitted && c.State.Pending == nil {
			continue
		}
		if outcome == waveUncommitted && destination != "file" {
			want = "1 2"
		}
		w.await("the ids "+want, func() bool { return w.deliveredIDs(destination) == want })
		if destination == "kafka" {
			offsets, err := w.admin().FetchOffsets(t.Context(), "kpipe-"+c.State.ID)
			if got := offsets["copy"][0]; cmp.Or(err, got.Err) != nil || got.At != c.receipt(outcome) || got.Metadata != "" {
				t.Fatalf("restoreTopic does not leave this release's receipt, %+v (%v)", got, err)
			}
		}
		name := fmt.Sprintf("checkpoints/%s-%s", destination, outcome)
		w.store(r, name+".ckpt", w.contentsOf("ckpt"))
		if destination == "file" {
			w.store(r, name+".out", w.contentsOf("out"))
		}
		return
	}
	t.Fatal("no kill left a wave pending")
}

func killKafkaJob(w *world, outcome string) {
	gate := w.gate(2, kmsg.EndTxn) // a run first commits the receipt that it starts from
	job := w.start(releasedJob("kafka", gate.brokers)...)
	w.await("the commit", func() bool { return gate.held.Load() != nil })
	job.kill()
	if outcome == waveCommitted {
		gate.open()
	}
}

func killTableJob(w *world, outcome string) {
	fault := mcfake.Fault{On: mcfake.Commit, Do: mcfake.Hold, Times: mcfake.Always}
	if outcome == waveCommitted {
		fault.Do, fault.Skip = mcfake.HoldReply, 1
	}
	w.must(w.maxCompute().Inject(fault))
	job := w.start(releasedJob("maxcompute", w.seeds()[0])...)
	w.await("the commit", func() bool { return w.maxCompute().Count(mcfake.Held) > 0 })
	job.kill()
}

func killFileJob(w *world, outcome string) {
	reader := releasedJob("file", w.seeds()[0])[0]
	if outcome == waveUncommitted {
		reader.args = append(reader.args, "--follow", "--wave-interval=0")
	}
	job := w.start(reader)
	if outcome == waveUncommitted {
		w.await("the rows", func() bool { return strings.Count(w.contentsOf("out"), "\n") == 4 })
	}
	for outcome == waveCommitted && job.running() && !strings.Contains(w.contentsOf("ckpt"), `"pending"`) {
	}
	job.kill()
}
