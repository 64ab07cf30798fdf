package kafkasink

import (
	"context"
	"sync/atomic"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/stream"
)

const (
	// signalGrace is how long brokers may stay silent after a signal. While they answer, the pipe is drained and committed.
	signalGrace = 5 * time.Second
	// cleanupGrace replaces it once they have missed it, for the abort that follows.
	cleanupGrace = time.Second
)

var errInterrupted = stream.Incomplete.Errorf("%w, and the brokers did not answer for %v", app.ErrInterrupted, signalGrace)

// A grace lets the first signal end a wait for brokers that do not answer.
type grace struct {
	stopping context.Context
	missed   atomic.Bool
}

// limit returns the context for one wait, and a function to call when that is over. After a signal
// the context ends with errInterrupted, unless the count of answers, which may be nil, keeps growing.
func (g *grace) limit(ctx context.Context, answers func() int64) (context.Context, func()) {
	if answers == nil {
		answers = func() int64 { return 0 }
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(g.stopping, func() {
		if g.silence(ctx, answers) {
			g.missed.Store(true)
			cancel(errInterrupted)
		}
	})
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// silence returns true once there has been no answer for the grace, or false if ctx ends first.
func (g *grace) silence(ctx context.Context, answers func() int64) bool {
	seen, since := answers(), time.Now()
	for tick := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return false
		case <-tick:
		}
		switch n, silent := answers(), time.Since(since); {
		case n > seen:
			seen, since = n, time.Now()
		case silent >= signalGrace, silent >= cleanupGrace && g.missed.Load():
			return true
		}
	}
}
