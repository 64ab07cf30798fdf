package test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"kpipe/internal/sandbox/broker"
	"kpipe/internal/sandbox/mcfake"
)

// What had become of a stored checkpoint's second wave.
const (
	waveFinished    = "finished"
	waveCommitted   = "committed"   // but the checkpoint does not show that yet
	waveUncommitted = "uncommitted" // but its rows had been sent
)

// ownFile is ./out by a name that is the same in every folder, since a checkpoint stores that name.
const ownFile = "/proc/self/cwd/out"

// releasedJobs has the pipeline for each destination. Their sources differ, since a checkpoint stores those flags.
var releasedJobs = map[string]string{
	"kafka":      "kcat-read -t orders --checkpoint ckpt | kwrite -t copy --checkpoint ckpt",
	"maxcompute": "kcat-read -t orders --since 2019-04-16 --timezone Asia/Shanghai --checkpoint ckpt | kproj id ds | kmc-sink --table Copy --partition-by ds --checkpoint ckpt",
	"file":       "kcat-read -t orders -p 0-1 --from beginning --checkpoint ckpt -o " + ownFile,
	"confirm":    "kcat-read --pattern ord.* --shard 0/1 -g shop --checkpoint ckpt | kwrite -t copy --pass-marks | kjob confirm --checkpoint ckpt",
}

func releasedJob(destination, brokers string) (stages []stage) {
	for line := range strings.SplitSeq(releasedJobs[destination], " | ") {
		if usesKafka.MatchString(line) {
			line += " -b " + brokers
		}
		stages = append(stages, words("%s", line))
	}
	return stages
}

// orderWave returns the records of a wave, counted from 1: ids 1 and 2, then 3 and 4, in two partitions.
func orderWave(topic string, wave int) (records []*kgo.Record) {
	for p := range 2 {
		id := 2*wave - 1 + p
		records = append(records, &kgo.Record{
			Topic: topic, Partition: int32(p), Timestamp: time.UnixMilli(1555425000000 + int64(id)),
			Value: fmt.Appendf(nil, `{"id":%d,"ds":"%c"}`, id, 'a'+p),
		})
	}
	return records
}

func (w *world) produceWave(topic string, wave int) {
	w.must(w.producer().ProduceSync(w.t.Context(), orderWave(topic, wave)...).FirstErr())
}

func (w *world) createSourceAndDestinations() {
	w.must(w.restart(broker.Options{Topics: []broker.Topic{{Name: "orders", Partitions: 2}, {Name: "copy", Partitions: 2}}}))
	w.must(w.maxCompute().Exec("CREATE TABLE copy (id BIGINT) PARTITIONED BY (ds STRING)"))
}

// deliveredIDs returns the id of every row in a destination, sorted.
func (w *world) deliveredIDs(destination string) string {
	var rows strings.Builder
	switch destination {
	case "maxcompute":
		w.must(w.maxCompute().WriteRows(&rows, "copy"))
	case "file":
		rows.WriteString(w.run(words("cat out")))
	default:
		rows.WriteString(w.run(words("kcat-read -t copy")))
	}
	var ids []string
	for line := range strings.Lines(rows.String()) {
		var row struct {
			ID    json.Number
			Value struct{ ID json.Number } `json:"__value__"`
		}
		w.must(json.Unmarshal([]byte(line), &row))
		ids = append(ids, string(row.ID+row.Value.ID))
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

// A storedCheckpoint is the part of format 1 that a sandbox must be made to match.
type storedCheckpoint struct {
	State struct {
		ID          string
		Source      struct{ Cluster string }
		Destination string
		TopicIDs    map[string]string `json:"topic_ids"`
		Done        struct{ Wave int64 }
		Pending     *struct {
			Wave    int64
			Receipt json.RawMessage
		}
	}
}

// receipt is the offset that group kpipe-ID had.
func (c *storedCheckpoint) receipt(outcome string) int64 {
	if outcome == waveCommitted {
		return c.State.Pending.Wave
	}
	return c.State.Done.Wave
}

func TestReleasedCheckpoints(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r release) {
		for _, path := range r.glob(t, "checkpoints/*.ckpt") {
			name := strings.TrimSuffix(filepath.Base(path), ".ckpt")
			t.Run(name, func(t *testing.T) { forEachClient(t, func(w *world) { w.resumeStored(r, name) }) })
		}
	})
}

func (w *world) resumeStored(r release, name string) {
	destination, outcome, _ := strings.Cut(name, "-")
	text := []byte(r.read(w.t, "checkpoints/"+name+".ckpt"))
	var c storedCheckpoint
	w.must(json.Unmarshal(text, &c))
	w.must(os.WriteFile(w.path("ckpt"), text, 0o666))
	w.createSourceAndDestinations()
	switch destination {
	case "kafka":
		w.restoreTopic(&c, outcome)
	case "maxcompute":
		w.restoreTable(&c, outcome)
	case "file":
		if runtime.GOOS != "linux" {
			w.skip("needs " + ownFile)
		}
		w.must(os.WriteFile(w.path("out"), []byte(r.read(w.t, "checkpoints/"+name+".out")), 0o666))
	case "confirm":
		w.produceWave("copy", 1)
		w.produceWave("copy", 2)
	}
	for wave := range 3 {
		w.produceWave("orders", wave+1)
	}
	job := releasedJob(destination, w.impersonate(&c))
	w.run(job...)
	w.produceWave("orders", 4) // for a run from the checkpoint that this build has saved
	w.run(job...)
	if got := w.deliveredIDs(destination); got != "1 2 3 4 5 6 7 8" {
		w.t.Errorf("the destination has the ids %s, want 1 to 8 once each", got)
	}
}

// restoreTopic leaves what kwrite had: the rows, the receipt, and an open transaction if it was killed in one.
func (w *world) restoreTopic(c *storedCheckpoint, outcome string) {
	ctx, name := w.t.Context(), "kpipe-"+c.State.ID
	w.produceWave("copy", 1)
	killed := w.producer(kgo.TransactionalID(name), kgo.TransactionTimeout(5*time.Minute))
	w.must(killed.BeginTransaction())
	w.must(killed.ProduceSync(ctx, orderWave("copy", 2)...).FirstErr())
	if outcome != waveUncommitted {
		w.must(killed.EndTransaction(ctx, kgo.TryCommit))
	}
	var offsets kadm.Offsets
	offsets.AddOffset("copy", 0, c.receipt(outcome), -1)
	w.must(w.admin().CommitAllOffsets(ctx, name, offsets))
}

// restoreTable loads two waves, and gives the uploads of the second the ids in the receipt.
func (w *world) restoreTable(c *storedCheckpoint, outcome string) {
	for _, wave := range []int{1, 2} {
		want := "0"
		if wave == 2 && outcome == waveUncommitted {
			want = "1"
			w.must(w.maxCompute().Inject(mcfake.Fault{On: mcfake.Commit, Do: mcfake.Fail, Times: mcfake.Always}))
		}
		load := w.start(words("kmc-sink --table copy --partition-by ds --retries 3 --retry-backoff 1ms"))
		for _, r := range orderWave("", wave) {
			w.must(load.feed(string(r.Value) + "\n"))
		}
		codes, err := load.closeAndWait()
		if err != nil || !codesMatch(want, codes) {
			w.t.Fatalf("loading wave %d: exit %v, error %v\n%s", wave, codes, err, &load.stderr)
		}
	}
	w.maxCompute().ClearFaults()
	if outcome == waveFinished {
		return
	}
	var uploads []struct{ Partition, ID string }
	w.must(json.Unmarshal(c.State.Pending.Receipt, &uploads))
	for _, u := range uploads {
		w.must(w.maxCompute().RenameUpload(u.Partition, u.ID))
	}
}

// storedIDs pairs the broker's cluster id and topic ids with the checkpoint's, as the protocol encodes them.
func (w *world) storedIDs(c *storedCheckpoint) [][2][]byte {
	metadata, err := w.admin().Metadata(w.t.Context())
	w.must(err)
	pairs := [][2][]byte{{[]byte(metadata.Cluster), []byte(c.State.Source.Cluster)}}
	topics := maps.Clone(c.State.TopicIDs)
	if _, id, found := strings.Cut(c.State.Destination, " topic copy (id "); found {
		topics["copy"] = strings.TrimSuffix(id, ")")
	}
	for topic, text := range topics {
		stored, err := base64.RawURLEncoding.DecodeString(text)
		w.must(err)
		actual := metadata.Topics[topic].ID
		pairs = append(pairs, [2][]byte{actual[:], stored})
	}
	return pairs
}

// impersonate returns an address at which the broker has the ids that a checkpoint names.
func (w *world) impersonate(c *storedCheckpoint) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	w.t.Cleanup(func() { _ = listener.Close() })
	address := w.seeds()[0]
	aliases := append(w.storedIDs(c), [2][]byte{w.encodeAddress(address), w.encodeAddress(listener.Addr().String())})
	translate := func(to, from net.Conn, side int) {
		defer func() { _, _ = to.Close(), from.Close() }()
		copyFrames(to, from, func(frame []byte) bool {
			for _, pair := range aliases {
				copy(frame, bytes.ReplaceAll(frame, pair[side], pair[1-side])) // both have the same length
			}
			return true
		})
	}
	go func() {
		for {
			program, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", address)
			if err != nil {
				_ = program.Close()
				continue
			}
			go translate(program, server, 0)
			go translate(server, program, 1)
		}
	}()
	return listener.Addr().String()
}
