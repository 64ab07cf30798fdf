package read

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/kafka"
)

// A watch keeps the clocks of a read. They prompt it to ask the cluster; only the answer ends it.
type watch struct {
	lastProgress, lastRow    time.Time
	lastProbe, lastDiscovery time.Time
	quiet                    time.Duration // how long nothing must come before a probe
	warned                   bool
}

func (w *watch) start() {
	now := time.Now()
	w.lastProgress, w.lastRow, w.lastDiscovery, w.quiet = now, now, now, 200*time.Millisecond
}

func (w *watch) progressed() { w.lastProgress, w.warned = time.Now(), false }
func (w *watch) wrote()      { w.lastRow = time.Now() }

func (w *watch) unreachable(env *app.Env, err error) {
	if !w.warned {
		env.Warnf("%v; still trying", err)
	}
	w.warned = true
}

// probeIfQuiet finds out why a bounded read gets nothing. Its range may end in aborted or compacted
// offsets, which no client need mention; or the broker has stalled.
func (r *reader) probeIfQuiet() error {
	w := &r.watch
	if r.o.endless || len(r.resting) > 0 || time.Since(w.lastProgress) < w.quiet || time.Since(w.lastProbe) < w.quiet {
		return nil
	}
	waiting, err := r.probe()
	if waiting > 0 { // a slow link should not carry its data twice
		w.quiet = min(2*w.quiet, r.o.stall)
	}
	w.lastProbe = time.Now()
	if err != nil && !errors.Is(err, kafka.ErrUnreachable) {
		return err
	}
	if r.o.stall == 0 || time.Since(w.lastProgress) < r.o.stall {
		return nil
	}
	if err == nil {
		err = errors.New("the brokers answer, but send nothing")
	}
	return fmt.Errorf("no progress for %v (--stall-timeout): %w%s", r.o.stall, err, r.describeUnread())
}

// probe moves cursors past offsets that hold nothing to read, and counts the partitions where something waits.
func (r *reader) probe() (waiting int, err error) {
	var outside bool
	err = r.admin.Peek(r.ctx, r.unreadPositions(), func(f kafka.Fetch) {
		c, next := r.cursors[f.Partition], f.Next
		if len(f.Records) > 0 {
			next = f.Records[0].Offset
		}
		if outside = outside || f.Err != nil; f.Err == nil && next > c.next {
			r.advance(c, next)
			r.watch.progressed()
		}
		if len(f.Records) > 0 && !c.done() {
			waiting++
		}
	})
	if err == nil && outside {
		err = r.reposition()
	}
	return waiting, err
}

// endIfIdle ends the read at --idle-timeout, but only once the cluster confirms that nothing is left.
func (r *reader) endIfIdle() error {
	if r.o.idle == 0 || time.Since(r.watch.lastRow) < r.o.idle || r.o.expect && !r.counted() || r.group.unsettled() {
		return nil
	}
	if !r.o.endless && !r.o.expect {
		return nil // the range has its own end
	}
	before := r.positions()
	waiting, err := r.probe()
	switch {
	case err != nil:
		return fmt.Errorf("nothing came for %v, and it is not known that nothing is left: %w", r.o.idle, err)
	case waiting > 0:
		r.watch.wrote()
		return nil
	case !maps.Equal(before, r.positions()): // it passed aborted records, and has not seen what lies behind them
		return nil
	case r.o.expect:
		return errComplete
	}
	return errStopped
}

// recover deals with an error from a poll.
func (r *reader) recover(cause error) error {
	var err error
	switch {
	case errors.Is(cause, kafka.ErrOutOfRange):
		err = r.reposition()
	case errors.Is(cause, kafka.ErrNoTopic): // a broker that has just started says this too
		err = r.refreshTopics()
	default:
		return cause
	}
	if errors.Is(err, kafka.ErrUnreachable) && r.o.endless {
		r.reseek()
		return nil
	}
	return err
}

// reposition applies --reset to the cursors that the log no longer holds.
func (r *reader) reposition() error {
	if err := r.refreshTopics(); err != nil {
		return err
	}
	positions := r.positions()
	b, err := r.bounds(r.ctx, positions.Partitions())
	if err != nil {
		return err
	}
	for _, p := range positions.Partitions() {
		if c := r.cursors[p]; !c.done() {
			offset, err := r.inRange(p, c.next, b)
			if err != nil {
				return err
			}
			c.next = offset
			r.advance(c, offset)
		}
	}
	r.reseek()
	return nil
}

// reseek restarts every partition, since a client does not say which one it gave up.
func (r *reader) reseek() {
	for _, c := range r.cursors {
		r.moved = append(r.moved, c)
	}
}
