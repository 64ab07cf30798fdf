package test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"kpipe/internal/checkpoint"
	"kpipe/internal/sandbox/mcfake"
)

// A crasher runs a delivery again and again, and kills some or all of its stages each time.
type crasher struct {
	*delivery
	random *rand.Rand
	length time.Duration // of a run that nothing disturbs

	runs, kills, pending, restarts, droppedReplies int
}

const (
	crashRecords = 60
	crashWave    = 12
)

func newCrasher(d *delivery) *crasher {
	seed := rand.NewPCG(uint64(setting("KPIPE_CHAOS_SEED", 1)), uint64(len(d.destination)*100+len(d.client)))
	c := &crasher{delivery: d, random: rand.New(seed)}
	d.produce(crashRecords)
	began := time.Now()
	d.run(d.stages(crashWave)...)
	c.length = time.Since(began)
	return c
}

func (c *crasher) state() *checkpoint.State {
	state, err := checkpoint.Load(c.path("ckpt"))
	c.must(err)
	return state
}

func (c *crasher) crashOnce() {
	if c.runs++; c.runs%5 == 0 {
		c.transact([]*kgo.Record{{Topic: "source", Value: []byte("aborted")}})(false)
		c.transact(c.next(crashRecords))(true)
	} else {
		c.produce(crashRecords)
	}
	earlier := c.state().Run
	p := c.start(c.stages(crashWave)...)
	restart := func() { c.broker().Stop(); c.broker().Resume() }
	switch trouble := c.random.IntN(6); {
	case trouble == 0:
		c.restarts++
		time.Sleep(time.Duration(c.random.Int64N(int64(c.length))))
		restart()
	case trouble == 1 && c.destination == "kafka":
		c.onCommit.Store(&restart)
		defer func() {
			if c.onCommit.Swap(nil) == nil {
				c.droppedReplies++
			}
		}()
	case trouble == 1 && c.destination == "maxcompute":
		c.must(c.maxCompute().Inject(mcfake.Fault{On: mcfake.Commit, Do: mcfake.LoseReply, Skip: c.random.IntN(3)}))
	}
	// Half of the kills come at any moment, and half aim at the one that matters most.
	time.Sleep(time.Duration(c.random.Int64N(int64(c.length))))
	for aim := c.random.IntN(2) == 0; aim && p.running(); time.Sleep(50 * time.Microsecond) {
		state := c.state()
		aim = state.Run == earlier || state.Pending == nil
	}
	if victim := c.random.IntN(len(p.processes) + 1); victim == 0 {
		p.signal(syscall.SIGKILL)
	} else {
		p.signalStage(victim, syscall.SIGKILL)
	}
	codes, err := p.closeAndWait()
	if err != nil {
		c.t.Fatalf("%v\n%s", err, &p.stderr)
	}
	if slices.Contains(codes, 128+int(syscall.SIGKILL)) {
		c.kills++
	}
	if c.state().Pending != nil {
		c.pending++
	}
}

// TestCrash is the short form of make chaos, which sets KPIPE_CHAOS_KILLS.
func TestCrash(t *testing.T) {
	cases := len(allDestinations) * len(clients())
	kills := (setting("KPIPE_CHAOS_KILLS", 48) + cases - 1) / cases
	forEachDelivery(t, allDestinations, func(d *delivery) {
		c := newCrasher(d)
		for c.kills < kills {
			if c.crashOnce(); c.runs%40 == 0 {
				d.must(d.finish())
			}
		}
		d.must(d.finish())
		c.droppedReplies += d.maxCompute().Count(mcfake.Faulted)
		d.t.Logf("%d runs, %d kills, %d left a wave pending, %d broker restarts, %d dropped replies; %v records, each once and in order",
			c.runs, c.kills, c.pending, c.restarts, c.droppedReplies, d.produced)
	})
}

// The crash test would prove nothing if it also passed without recovery. This takes from the
// checkpoint what recovery works from: the pending wave, and the length to cut the file back to.
func TestCrashFailsWithoutRecovery(t *testing.T) {
	forEachDelivery(t, allDestinations, func(d *delivery) {
		for c := newCrasher(d); c.runs < 200; {
			c.crashOnce()
			state := c.state()
			state.Pending, state.OutFile = nil, nil
			d.must(os.RemoveAll(d.path("ckpt.lock"))) // a run that was killed early has made none
			if info, err := os.Stat(d.path("copy")); err == nil {
				state.Done.Receipt = fmt.Append(nil, info.Size())
			}
			d.must(state.Save(d.path("ckpt")))
			if c.runs%3 == 0 && d.finish() != nil {
				return
			}
		}
		d.t.Error("200 crashes without recovery left the destination right")
	})
}
