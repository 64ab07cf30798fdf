package kafkasource

import (
	"context"
	"errors"
	"fmt"
	"time"

	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

// These end the read in good order.
var (
	errComplete = errors.New("the range or the count is done")
	errStopped  = errors.New("told to stop")
)

var errTimeout = errors.New("--timeout has passed")

// end closes the stream as the cause of the loop's end deserves.
func (r *reader) end(cause error) error {
	if r.ctx.Err() != nil && errors.Is(cause, context.Canceled) {
		cause = context.Cause(r.ctx)
	}
	switch signalled := errors.Is(cause, context.Canceled); {
	case r.o.Expect && !r.counted() && (signalled || errors.Is(cause, errTimeout) || errors.Is(cause, errComplete) || errors.Is(cause, errStopped)):
		cause = stream.Incomplete.Errorf("expected %d records, but %d came", r.o.Limit, r.out.rows)
	case errors.Is(cause, errTimeout):
		cause = errComplete
	case signalled && r.o.Endless:
		cause = errStopped
	case signalled:
		cause = stream.Incomplete.Errorf("interrupted%s", r.describeUnread())
	case errors.Is(cause, errComplete) && r.incomplete != nil && !r.counted():
		cause = r.incomplete
	}
	r.reportWindow()
	closing := &stream.Mark{Last: errors.Is(cause, errComplete), Stopped: errors.Is(cause, errStopped)}
	kind, _ := stream.KindOf(cause)
	switch {
	case closing.Closes() && r.waves.open:
		return r.lastWave(closing)
	case closing.Closes():
		return nil
	case !r.waves.open || r.out.err != nil || kind == stream.Closed:
		return cause
	}
	// A sink drops what follows the last mark, so those rows must not be committed either.
	err := r.flush()
	if err == nil && !r.o.Marks && r.o.Checkpoint == "" && r.o.Group != "" {
		err = r.commitAfterFailure()
	}
	if err != nil && err.Error() != cause.Error() {
		r.env.Warnf("%v", err)
	}
	return cause
}

func (r *reader) commitAfterFailure() error {
	ctx, cancel := context.WithTimeout(r.env.Context, r.o.Connection.Timeout)
	defer cancel()
	if err := r.confirmRows(ctx); err != nil {
		return err
	}
	return r.commitGroup(ctx, false)
}

// finishing runs a lookup that is still needed after a signal, which leaves it the connect timeout.
func (r *reader) finishing(lookUp func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(r.env.Context)
	defer cancel(nil)
	defer context.AfterFunc(r.env.Stopping, func() {
		time.AfterFunc(r.o.Connection.Timeout, func() { cancel(context.DeadlineExceeded) })
	})()
	return lookUp(ctx)
}

func (r *reader) describeUnread() string {
	unread := r.unreadPositions().Partitions()
	if len(unread) == 0 {
		return ""
	}
	return "; unread: " + listed(unread, func(p kafka.Partition) string {
		c := r.cursors[p]
		return fmt.Sprintf("%s offsets %d to %d", p, c.next, c.spans[len(c.spans)-1].To-1)
	})
}
