package test

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kpipe/internal/sandbox/broker"
)

// inWriteWorlds runs a test under each client, with the topics "from" and "to" and a file "rows" of two rows.
func inWriteWorlds(t *testing.T, test func(t *testing.T, w *world)) {
	forEachClient(t, func(w *world) {
		for _, name := range []string{"from", "to"} {
			w.must(w.broker().CreateTopic(broker.Topic{Name: name}))
		}
		w.must(os.WriteFile(w.path("rows"), []byte("{\"id\":1}\n{\"id\":2}\n"), 0o666))
		test(w.t, w)
	})
}

func kwriteRows(flags string) stage {
	return stage{args: strings.Fields("kwrite " + flags), stdin: "rows"}
}

func TestWriteSendsAsItsFlagsSay(t *testing.T) {
	inWriteWorlds(t, func(t *testing.T, w *world) {
		var seen atomic.Value
		w.cluster().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Observe: true, Count: -1, When: func(r kmsg.Request) bool {
			request := r.(*kmsg.ProduceRequest)
			var batch kmsg.RecordBatch
			err := batch.ReadFrom(request.Topics[0].Partitions[0].Records)
			seen.Store(fmt.Sprintf("acks %d, idempotent %t, codec %d, %v", request.Acks, batch.ProducerID >= 0, batch.Attributes&7, err))
			return true
		}})
		for flags, want := range map[string]string{
			"--compression none":          "acks -1, idempotent true, codec 0, <nil>",
			"--compression gzip --acks 1": "acks 1, idempotent false, codec 1, <nil>",
			"--compression lz4 --acks 0":  "acks 0, idempotent false, codec 3, <nil>",
			"--compression zstd":          "acks -1, idempotent true, codec 4, <nil>",
		} {
			seen.Store("")
			w.run(kwriteRows("-t to --header pad=" + strings.Repeat("x", 500) + " " + flags))
			eventually(func() bool { return seen.Load() != "" })
			if seen.Load() != want {
				t.Errorf("%s: %s, want %s", flags, seen.Load(), want)
			}
		}
	})
}

// A real broker writes a transaction's markers after it has answered the commit.
func TestWriteWaitsUntilItsCommitIsVisible(t *testing.T) {
	inWriteWorlds(t, func(t *testing.T, w *world) {
		const staleAnswers = 3
		var asked atomic.Int64
		w.cluster().ControlKey(kmsg.ListOffsets.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
			w.cluster().KeepControl()
			if r.(*kmsg.ListOffsetsRequest).IsolationLevel != 1 || asked.Add(1) > staleAnswers {
				return nil, nil, false
			}
			response := r.ResponseKind().(*kmsg.ListOffsetsResponse)
			response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: "to", Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Timestamp: -1, Offset: 0}}}}
			return response, nil, true
		})
		w.run(kwriteRows("-t to --atomic"))
		if n := asked.Load(); n != staleAnswers+1 {
			t.Errorf("kwrite asked for the stable offset %d times, want %d", n, staleAnswers+1)
		}
	})
}

func TestWriteSaysWhenAnotherTransactionHidesItsOwn(t *testing.T) {
	inWriteWorlds(t, func(t *testing.T, w *world) {
		w.transact([]*kgo.Record{{Topic: "to"}}) // and left open
		p := w.start(kwriteRows("-t to --atomic"))
		codes, err := p.wait()
		if err != nil || codes[0] != 0 || !strings.Contains(p.stderr.String(), "readers of topic to partition 0 stop at offset 0 until another producer's open transaction ends") {
			t.Errorf("exit %v, %v: %s", codes, err, &p.stderr)
		}
	})
}
