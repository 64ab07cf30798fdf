package kafkasource

import (
	"context"
	"errors"

	"kpipe/internal/stream"
)

// These end the read in good order.
var (
	errComplete = errors.New("the range or the count is done")
	errStopped  = errors.New("told to stop")
)

var errTimeout = errors.New("--timeout has passed")

// end closes the stream with a mark if the read ended in good order, and otherwise returns why not.
func (r *reader) end(ctx context.Context, cause error) error {
	if ctx.Err() != nil && errors.Is(cause, context.Canceled) {
		cause = context.Cause(ctx)
	}
	cause = r.outcome(cause)
	r.window.report()
	closing := &stream.Mark{Last: errors.Is(cause, errComplete), Stopped: errors.Is(cause, errStopped)}
	kind, _ := stream.KindOf(cause)
	switch {
	case closing.Closes() && r.waves.opened:
		return r.waves.close(closing)
	case closing.Closes():
		return nil
	case !r.waves.opened || r.out.err != nil || kind == stream.Closed:
		return cause
	}
	if err := r.waves.abandon(); err != nil && err.Error() != cause.Error() {
		r.env.Warnf("%v", err)
	}
	return cause
}

// outcome says what the loop's end means for what was asked.
func (r *reader) outcome(cause error) error {
	signalled, timedOut, complete := errors.Is(cause, context.Canceled), errors.Is(cause, errTimeout), errors.Is(cause, errComplete)
	switch {
	case r.o.Expect && !r.out.full() && (signalled || timedOut || complete || errors.Is(cause, errStopped)):
		return stream.Incomplete.Errorf("expected %d records, but %d came", r.o.Limit, r.out.rows)
	case timedOut:
		return errComplete
	case signalled && r.o.Endless:
		return errStopped
	case signalled:
		return stream.Incomplete.Errorf("interrupted%s", r.cursors.describeUnread())
	case complete && r.resolver.incomplete != nil && !r.out.full():
		return r.resolver.incomplete
	}
	return cause
}
