package test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kpipe/internal/sandbox/broker"
)

// ignore makes the broker read requests of a kind and never answer them, after sparing some.
// It returns the number that it has ignored.
func (w *world) ignore(key kmsg.Key, spared int64) func() int64 {
	var seen atomic.Int64
	w.cluster().ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		w.cluster().KeepControl()
		return nil, nil, seen.Add(1) > spared
	})
	return func() int64 { return max(seen.Load()-spared, 0) }
}

const (
	copyFrom   = "kcat-read -t from --checkpoint ckpt --connect-timeout 1m"
	markedRows = `{"__wave__":0,"run":"r","offsets":{}}` + "\n{}\n" + `{"__wave__":1,"run":"r","offsets":{}}` + "\n"
)

// silences are the waits of kwrite, each with the request that goes unanswered.
var silences = []struct {
	wait   string
	key    kmsg.Key
	spared int64
	source string // the stage before kwrite, or else input is fed to it and stdin stays open
	input  string
	flags  string
	lookup bool // it is not bounded by delivery.timeout.ms
}{
	{wait: "settings", key: kmsg.DescribeConfigs, flags: "-t to", lookup: true},
	{wait: "creation", key: kmsg.CreateTopics, flags: "-t new --create-topic 1", lookup: true},
	{wait: "a row's topic", key: kmsg.DescribeConfigs, input: `{"t":"to"}` + "\n", flags: "--topic-from t", lookup: true},
	{wait: "receipt", key: kmsg.OffsetFetch, source: copyFrom, flags: "-t to --checkpoint ckpt", lookup: true},
	{wait: "init", key: kmsg.InitProducerID, input: markedRows, flags: "-t to"},
	{wait: "producer id", key: kmsg.InitProducerID, input: "{}\n", flags: "-t to"},
	{wait: "full queue", key: kmsg.Produce, source: "yes {}", flags: "-t to"},
	{wait: "idle flush", key: kmsg.Produce, input: "{}\n", flags: "-t to"},
	{wait: "flush of a wave", key: kmsg.Produce, input: markedRows, flags: "-t to"},
	{wait: "heartbeat", key: kmsg.Produce, spared: 1, input: "{}\n", flags: "-t to --mode dataworks_json --heartbeat 100ms"},
	{wait: "adding partitions", key: kmsg.AddPartitionsToTxn, input: markedRows, flags: "-t to"},
	{wait: "adding offsets", key: kmsg.AddOffsetsToTxn, source: copyFrom, flags: "-t to --checkpoint ckpt"},
	{wait: "sending offsets", key: kmsg.TxnOffsetCommit, source: copyFrom, flags: "-t to --checkpoint ckpt"},
	{wait: "commit", key: kmsg.EndTxn, input: markedRows, flags: "-t to"},
}

// A silentRun is kwrite waiting for a broker of its own.
type silentRun struct {
	wait string
	*pipeline
}

// startSilentRuns starts them side by side, since each then only waits.
func startSilentRuns(t *testing.T, client, flags string, lookups bool) (runs []silentRun) {
	for _, c := range silences {
		if c.lookup && !lookups {
			continue
		}
		w := newWorld(t, client)
		for _, name := range []string{"from", "to"} {
			w.must(w.broker().CreateTopic(broker.Topic{Name: name}))
		}
		ignored := w.ignore(c.key, c.spared)
		stages := []stage{words("kwrite %s %s", c.flags, flags)}
		if c.source != "" {
			stages = []stage{words("%s", c.source), stages[0]}
		}
		p := w.start(stages...)
		w.must(p.feed(c.input))
		w.await("the wait for "+c.wait, func() bool { return ignored() > 0 })
		runs = append(runs, silentRun{c.wait, p})
	}
	return runs
}

func (r silentRun) expect(t *testing.T, code int, message string) {
	t.Helper()
	codes, err := r.pipeline.wait()
	if err != nil || codes[len(codes)-1] != code || !regexp.MustCompile(`(?m)^kwrite: .*(`+message+`)`).MatchString(r.stderr.String()) {
		t.Errorf("%s: exit %v, %v; want %d and %q: %s", r.wait, codes, err, code, message, &r.stderr)
	}
}

func TestWriteEndsEveryWaitAfterOneSignal(t *testing.T) {
	forEachClient(t, func(w *world) {
		runs := startSilentRuns(w.t, w.client, "--connect-timeout 10m -X delivery.timeout.ms=600000", true)
		for _, r := range runs {
			r.signalStage(len(r.processes), syscall.SIGTERM)
		}
		for _, r := range runs {
			r.expect(w.t, 4, "interrupted, and the brokers did not answer")
		}
	})
}

func TestWriteEndsEveryWaitAtItsDeadline(t *testing.T) {
	forEachClient(t, func(w *world) {
		for _, r := range startSilentRuns(w.t, w.client, "-X delivery.timeout.ms=2000", false) {
			r.expect(w.t, 1, "within delivery.timeout.ms|the brokers did not answer")
		}
	})
}

// The grace after a signal is for silence. Brokers that are slow but answer get all the time that they need.
func TestWriteDrainsToSlowBrokersAfterASignal(t *testing.T) {
	inWriteWorlds(t, func(t *testing.T, w *world) {
		const rows = 14 // each in a request of its own, which together outlast the grace
		var requests atomic.Int64
		w.cluster().ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			requests.Add(1)
			w.cluster().SleepControl(func() { time.Sleep(500 * time.Millisecond) })
			return nil, nil, false
		})
		p := w.start(words("kwrite -t to --input lines -X message.max.bytes=2000"))
		w.must(p.feed(strings.Repeat(strings.Repeat("x", 1500)+"\n", rows)))
		w.await("the first request", func() bool { return requests.Load() > 0 })
		p.signal(syscall.SIGTERM)
		if codes, err := p.closeAndWait(); err != nil || codes[0] != 0 || len(w.read("-t to")) != rows {
			t.Errorf("exit %v, %v: %s", codes, err, &p.stderr)
		}
	})
}

// After the last commit, silent brokers cost a warning but not the exit status.
func TestWriteEndsItsWaitForVisibilityAfterASignal(t *testing.T) {
	inWriteWorlds(t, func(t *testing.T, w *world) {
		ignored := w.ignore(kmsg.ListOffsets, 0)
		p := w.start(kwriteRows("-t to --atomic"))
		w.await("the lookup", func() bool { return ignored() > 0 })
		p.signal(syscall.SIGTERM)
		silentRun{"visibility", p}.expect(t, 0, "everything is committed, but .* could not be checked: .*interrupted")
	})
}

// A broker answers FindCoordinator with this denial, which the go client wraps in an error that looks retriable.
func TestWriteFailsAtOnceOnADeniedTransactionalID(t *testing.T) {
	inWriteWorlds(t, func(t *testing.T, w *world) {
		w.cluster().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.FindCoordinator}, Err: kerr.TransactionalIDAuthorizationFailed, Count: -1})
		p := w.start(kwriteRows("-t to --atomic -X delivery.timeout.ms=600000"))
		silentRun{"init", p}.expect(t, 1, `it needs Write on transactional id kpipe-\w+; nothing was committed`)
	})
}

// librdkafka polls without sleeping while a partition has one batch unanswered and the next one ready.
// The measure is the share of time that a thread could run, which does not depend on the machine's load.
func TestWriteSleepsWhileABrokerIsSilent(t *testing.T) {
	inWriteWorlds(t, func(t *testing.T, w *world) {
		release := make(chan struct{})
		var held atomic.Bool
		w.cluster().ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			held.Store(true)
			w.cluster().SleepControl(func() { <-release })
			return nil, nil, false
		})
		p, rows := w.start(words("kwrite -t to")), strings.Repeat("{}\n", 100)
		w.must(p.feed(rows))
		w.await("the first batch", held.Load)
		w.must(p.feed(rows))
		const samples = 200
		busy := 0
		for range samples {
			time.Sleep(10 * time.Millisecond)
			if libraryThreadRuns(t, p.processes[0].cmd.Process.Pid) {
				busy++
			}
		}
		close(release)
		if busy > samples*2/3 {
			t.Errorf("a thread of the client was running in %d of %d samples", busy, samples)
		}
		if codes, err := p.closeAndWait(); err != nil || codes[0] != 0 || len(w.read("-t to")) != 200 {
			t.Errorf("exit %v, %v: %s", codes, err, &p.stderr)
		}
	})
}

func libraryThreadRuns(t *testing.T, pid int) bool {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	if err != nil {
		t.Skip("needs /proc")
	}
	for _, thread := range threads {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/stat", pid, thread.Name())) // it may have ended
		if runningBrokerThread.Match(stat) {
			return true
		}
	}
	return false
}

var runningBrokerThread = regexp.MustCompile(`\(rdk:broker\S*\) R`)

// Once librdkafka has dropped the broker that coordinated the receipts' group, it does not look for the new one by itself.
func TestWriteGoesOnWhenItsGroupCoordinatorLeaves(t *testing.T) {
	forEachClient(t, func(w *world) {
		w.must(w.restart(broker.Options{Nodes: 3, Topics: []broker.Topic{{Name: "from"}, {Name: "to"}}}))
		w.must(os.WriteFile(w.path("rows"), []byte("{}\n{}\n"), 0o666))
		p := w.follow("ckpt", "-X delivery.timeout.ms=600000")
		leaving := w.cluster().CoordinatorFor("kpipe-" + w.loadCheckpoint("ckpt").ID)
		w.must(w.cluster().MoveTopicPartition("to", 0, leaving)) // so that the client notices before it sends a receipt
		w.addRows("ckpt", 2)
		w.must(w.cluster().RemoveNode(leaving))
		w.addRows("ckpt", 4)
		p.signal(syscall.SIGINT)
		w.expectEnd(p, "0", "")
		w.expectCopied(4)
	})
}
