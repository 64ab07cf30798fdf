package test

import (
	"errors"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kpipe/internal/sandbox/mcfake"
)

// A step is a point in a wave at which the destination can hold the sink up.
type step struct {
	name string
	// hold arms the step. Once reached returns, the sink waits there until release.
	hold func(d *delivery) (reached, release func())
}

// kafkaStep holds the sink's request of a kind after skip others, which belong to the baseline.
// If lost, the request never takes effect.
func kafkaStep(name string, key kmsg.Key, skip int, lost bool) step {
	return step{name, func(d *delivery) (func(), func()) {
		var arrived atomic.Bool
		seen, released := 0, make(chan struct{})
		d.cluster().ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			if seen++; seen != skip+1 {
				return nil, nil, false
			}
			arrived.Store(true)
			d.cluster().SleepControl(func() { <-released })
			if lost {
				return nil, errors.New("dropped"), true
			}
			return nil, nil, false
		})
		release := sync.OnceFunc(func() { close(released) })
		d.t.Cleanup(release)
		return func() { d.await(name, arrived.Load) }, release
	}}
}

func maxComputeStep(name string, fault mcfake.Fault) step {
	return step{name, func(d *delivery) (func(), func()) {
		server := d.maxCompute()
		d.must(server.Inject(fault))
		return func() { d.await(name, func() bool { return server.Count(mcfake.Held) > 0 }) }, server.Release
	}}
}

var steps = map[string][]step{
	"kafka": {
		kafkaStep("the baseline's commit", kmsg.EndTxn, 0, true),
		kafkaStep("writing", kmsg.Produce, 0, false),
		kafkaStep("staging", kmsg.TxnOffsetCommit, 1, false),
		kafkaStep("a commit that is lost", kmsg.EndTxn, 1, true),
		kafkaStep("a commit that arrives", kmsg.EndTxn, 1, false),
	},
	"maxcompute": {
		maxComputeStep("writing", mcfake.Fault{On: mcfake.Block, Do: mcfake.Hold}),
		maxComputeStep("staging", mcfake.Fault{On: mcfake.Block, Do: mcfake.HoldReply, Skip: 2}),
		maxComputeStep("the first partition's commit", mcfake.Fault{On: mcfake.Commit, Do: mcfake.Hold}),
		maxComputeStep("between two partitions' commits", mcfake.Fault{On: mcfake.Commit, Do: mcfake.Hold, Skip: 1}),
		maxComputeStep("after the last commit", mcfake.Fault{On: mcfake.Commit, Do: mcfake.HoldReply, Skip: 2}),
	},
}

// atEachStep brings the sink to each step in turn, lets trouble happen there, and checks that a rerun mends it.
func atEachStep(t *testing.T, trouble func(d *delivery, p *pipeline, release func())) {
	forEachDelivery(t, []string{"kafka", "maxcompute"}, func(d *delivery) {
		for _, s := range steps[d.destination] {
			d.t.Log("at", s.name)
			d.produce(9)
			reached, release := s.hold(d)
			p := d.start(d.stages(1000)...)
			reached()
			trouble(d, p, release)
			d.must(d.finish())
		}
	})
}

func (d *delivery) expect(p *pipeline, codes, message string) {
	d.t.Helper()
	got, err := p.closeAndWait()
	if err != nil || !codesMatch(codes, got) || !strings.Contains(p.stderr.String(), message) {
		d.t.Fatalf("exit codes %v, error %v; want %s and %q in\n%s", got, err, codes, message, &p.stderr)
	}
}

func TestASinkKilledAtEachStep(t *testing.T) {
	atEachStep(t, func(d *delivery, p *pipeline, release func()) {
		p.signalStage(3, syscall.SIGKILL)
		<-p.processes[2].ended
		release()
		d.expect(p, "141,0/141,137", "")
	})
}

// The checkpoint is written under another name first. Linked to /dev/full, that makes the next save fail.
func TestAFullDiskAtEachStep(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("needs /dev/full")
	}
	atEachStep(t, func(d *delivery, p *pipeline, release func()) {
		d.must(os.Symlink("/dev/full", d.path("ckpt.new")))
		release()
		d.expect(p, "141,0/141,1", "no space left on device")
		d.must(os.Remove(d.path("ckpt.new")))
	})
}

func TestANewRunWhileTheOldOneLives(t *testing.T) {
	forEachDelivery(t, []string{"kafka", "maxcompute"}, func(d *delivery) {
		d.produce(9)
		reached, release := steps[d.destination][3].hold(d)
		old := d.start(d.stages(1000)...)
		reached()
		d.expect(d.start(d.stages(1000)...), "141,141,1", "checkpoint ckpt is in use")

		// Its sink dies, but its reader lives on and its commit is still on the way as the new run settles.
		old.signalStage(1, syscall.SIGSTOP)
		old.signalStage(3, syscall.SIGKILL)
		<-old.processes[2].ended
		d.produce(9)
		d.must(d.finish())
		release()
		old.signalStage(1, syscall.SIGCONT)
		_, err := old.closeAndWait()
		d.must(err)
		d.must(d.finish())
		if got := strings.Join(d.groupOffsets(d.admin(), "lag"), " "); got != "6 6 6" {
			d.t.Errorf("the group's offsets are %s", got)
		}
	})
}

func TestAGroupIsCommittedOnlyAsFarAsTheSink(t *testing.T) {
	forEachDelivery(t, []string{"kafka", "maxcompute"}, func(d *delivery) {
		d.produce(9)
		reached, release := steps[d.destination][2].hold(d)
		p := d.start(d.stages(9)...)
		reached()
		admin := d.admin()
		d.await("the first wave's commit", func() bool { return len(d.groupOffsets(admin, "lag")) > 0 })
		if got := strings.Join(d.groupOffsets(admin, "lag"), " "); got != "0 0 0" {
			d.t.Errorf("before the sink has committed, the group's offsets are %s", got)
		}
		release()
		d.expect(p, "0", "")
		if got := strings.Join(d.groupOffsets(admin, "lag"), " "); got != "3 3 3" {
			d.t.Errorf("afterwards the group's offsets are %s", got)
		}
	})
}
