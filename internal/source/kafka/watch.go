package kafkasource

import (
	"cmp"
	"context"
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
	settledAt                time.Time     // when a member last had its partitions
	waitingSince             time.Time     // when records were first seen to wait for the consumer
	quiet                    time.Duration // how long nothing must come before a probe
	warned                   bool
}

func (w *watch) start() {
	now := time.Now()
	w.lastProgress, w.lastRow, w.lastDiscovery, w.settledAt, w.quiet = now, now, now, now, 200*time.Millisecond
}

func (w *watch) progressed() { w.lastProgress, w.warned = time.Now(), false }
func (w *watch) wrote()      { w.lastRow = time.Now() }

// excuse does not count the time since began as a stall.
func (w *watch) excuse(began time.Time) { w.lastProgress = w.lastProgress.Add(time.Since(began)) }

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
	if r.o.Endless || len(r.resting) > 0 || !r.stalled() && min(time.Since(w.lastProgress), time.Since(w.lastProbe)) < w.quiet {
		return nil
	}
	waiting, err := r.probe()
	if waiting > 0 { // a slow link should not carry its data twice
		w.quiet = min(2*w.quiet, time.Minute)
	}
	if waiting > 0 && err == nil { // a client may wait in silence for a topic that another has replaced
		err = r.refreshTopics()
	}
	w.lastProbe = time.Now()
	switch {
	case err != nil && !errors.Is(err, kafka.ErrUnreachable):
		return err
	case r.stalled():
		return fmt.Errorf("%w%s", r.stallError(cmp.Or(err, errNothingSent)), r.describeUnread())
	}
	return nil
}

var errNothingSent = errors.New("the brokers answer, but send nothing")

func (r *reader) stalled() bool {
	return r.o.StallTimeout > 0 && time.Since(r.watch.lastProgress) >= r.o.StallTimeout
}

func (r *reader) stallError(cause error) error {
	return fmt.Errorf("no progress for %v (--stall-timeout): %w", r.o.StallTimeout, cause)
}

// probe moves cursors past offsets that hold nothing to read, and counts the partitions where something waits.
func (r *reader) probe() (waiting int, err error) {
	var outside bool
	visit := func(f kafka.Fetch) {
		c, next := r.cursors[f.Partition], f.Next
		if len(f.Records) > 0 {
			next = f.Records[0].Offset
		}
		outside = outside || f.Err != nil
		if f.Err == nil && next > c.next {
			r.advance(c, next)
			r.watch.progressed()
		}
		if len(f.Records) > 0 && !c.done() {
			waiting++
		}
	}
	peek := func(ctx context.Context) error { return r.admin.Peek(ctx, r.unreadPositions(), visit) }
	if r.o.Endless {
		err = peek(r.ctx)
	} else {
		err = r.within(r.o.Connection.Timeout, peek) // so that a stall is noticed in time
	}
	if err == nil && outside {
		err = r.reposition()
	}
	return waiting, err
}

// endIfIdle ends the read at --idle-timeout, but only once the cluster confirms that nothing is left.
func (r *reader) endIfIdle() error {
	w := &r.watch
	switch {
	case r.o.IdleTimeout == 0 || !r.o.Endless && !r.o.Expect: // a bounded range has its own end
		return nil
	case r.o.Expect && !r.counted():
		return nil
	case !r.group.unsettled():
		w.settledAt = time.Now()
	case r.o.StallTimeout > 0 && time.Since(w.settledAt) > r.o.StallTimeout:
		return r.stallError(fmt.Errorf("group %s has not given this member its partitions", r.o.Group))
	default:
		return nil
	}
	if time.Since(w.lastRow) < r.o.IdleTimeout {
		return nil
	}
	before := r.positions()
	err := r.refreshTopics()
	var waiting int
	if err == nil {
		waiting, err = r.probe()
	}
	switch {
	case err != nil:
		return fmt.Errorf("nothing came for %v, and it is not known that nothing is left: %w", r.o.IdleTimeout, err)
	case waiting > 0:
		return r.awaitRecords()
	case time.Since(w.lastRow) < r.o.IdleTimeout: // partitions were added, and the group has yet to share them out
		return nil
	case !maps.Equal(before, r.positions()): // it passed aborted records, and has not seen what lies behind them
		return nil
	case r.o.Expect:
		return errComplete
	}
	return errStopped
}

// awaitRecords keeps an idle read going for records that the consumer has yet to deliver.
func (r *reader) awaitRecords() error {
	w := &r.watch
	if w.waitingSince.Before(w.lastProgress) {
		w.waitingSince = time.Now()
	}
	if r.o.StallTimeout > 0 && time.Since(w.waitingSince) > r.o.StallTimeout {
		return r.stallError(errNothingSent)
	}
	w.wrote()
	return nil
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
	if errors.Is(err, kafka.ErrUnreachable) {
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
			if offset < c.next && r.group != nil {
				r.group.rewind(p)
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
