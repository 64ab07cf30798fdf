package app

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// ErrInterrupted is the cause of a wait that a signal ended. It makes the exit code 4.
var ErrInterrupted = errors.New("interrupted")

// progressPoll is how often a Grace looks at its Progress.
const progressPoll = 100 * time.Millisecond

// A Grace says how long a wait may go on after a stop signal, for work that a stopping stage still needs.
type Grace struct {
	// Time counts from the signal or from the start of the wait, whichever is later.
	Time time.Duration
	// Progress, if set, counts work done. Time starts again whenever the count changes.
	Progress func() int64
	// Cause is what the context ends with: ErrInterrupted by default.
	Cause error
}

// WithGrace returns a context that ends with ctx, or when the grace runs out after a stop signal.
func (e *Env) WithGrace(ctx context.Context, g Grace) (context.Context, context.CancelFunc) {
	return g.limit(ctx, e.Stopping)
}

func (g Grace) limit(parent, stopping context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	release := context.AfterFunc(stopping, func() {
		g.wait(ctx)
		cancel(cmp.Or(g.Cause, ErrInterrupted)) // no effect if ctx ended first
	})
	return ctx, func() {
		release()
		cancel(nil)
	}
}

func (g Grace) wait(ctx context.Context) {
	var poll <-chan time.Time
	var seen int64
	if g.Progress != nil {
		poll, seen = time.Tick(progressPoll), g.Progress()
	}
	timer := time.NewTimer(g.Time)
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			return
		case <-poll:
			if n := g.Progress(); n != seen {
				seen = n
				timer.Reset(g.Time)
			}
		}
	}
}
