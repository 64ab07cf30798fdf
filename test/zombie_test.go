package test

import (
	"os"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// transactionRequests are those by which a sink fences, reads its receipt, writes and commits.
var transactionRequests = []kmsg.Key{
	kmsg.InitProducerID, kmsg.OffsetFetch, kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn,
}

// A machine freezes, and another takes the job over from a copy of the checkpoint, where no lock
// keeps the two apart. Then the first wakes up, with a request still on its way. Each of a run's
// requests is that one in turn, and the old run wakes up either after the new one or in the middle of it.
func TestAZombieSinkNeverCommits(t *testing.T) {
	t.Parallel()
	for name, overlap := range map[string]bool{"after": false, "during": true} {
		t.Run(name, func(t *testing.T) {
			forEachClient(t, func(w *world) {
				w.apache() // only the real coordinator's fencing counts
				d := newDelivery(w, "kafka", w.prefix)
				d.must(d.finish())
				step := 1
				for d.takeOverAt(step, overlap) {
					step++
				}
				if step <= len(transactionRequests) {
					d.t.Errorf("a run made only %d requests", step-1)
				}
			})
		})
	}
}

// startAt runs the delivery until its sink is held at a gate, or it has ended.
func (d *delivery) startAt(g *gate, dir string) *pipeline {
	stages := d.stages(6)
	sink := &stages[len(stages)-1]
	sink.args = append(sink.args, "--brokers", g.brokers)
	p, err := startPipeline(dir, d.environ(), stages)
	d.must(err)
	d.t.Cleanup(p.kill)
	d.await("the sink's request", func() bool { return g.held.Load() != nil || !p.running() })
	return p
}

// takeOverAt reports whether the old run had that many requests to make.
func (d *delivery) takeOverAt(step int, overlap bool) bool {
	d.produce(6)
	oldDir, oldGate := d.t.TempDir(), d.gate(step, transactionRequests...)
	d.copyFile(d.path("ckpt"), oldDir+"/ckpt")
	old := d.startAt(oldGate, oldDir)
	old.signal(syscall.SIGSTOP)
	d.copyFile(oldDir+"/ckpt", d.path("ckpt"))
	held := oldGate.held.Load()
	if held == nil {
		d.must(d.finish())
		return false
	}
	d.t.Logf("frozen at request %d, %s", step, held.Name())
	wake := func() {
		oldGate.open()
		old.signal(syscall.SIGCONT)
		d.expect(old, "*,*,1", "")
	}

	d.produce(12)
	if !overlap {
		d.must(d.finish())
		wake()
		d.must(d.compare())
		return true
	}
	// The first commit is the baseline, so at the third one wave is done and another is open.
	newGate := d.gate(3, kmsg.EndTxn)
	fresh := d.startAt(newGate, d.dir)
	if *held == kmsg.OffsetFetch { // the old run will wait for the outcome of that wave
		newGate.open()
	}
	wake()
	newGate.open()
	_, err := fresh.closeAndWait() // the old run may have fenced it
	d.must(err)
	d.must(d.finish())
	return true
}

func (d *delivery) copyFile(from, to string) {
	data, err := os.ReadFile(from)
	d.must(err)
	d.must(os.WriteFile(to, data, 0o666))
}
