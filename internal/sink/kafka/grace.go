package kafkasink

import (
	"context"
	"errors"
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

// A grace chooses the app.Grace of each wait for brokers.
type grace struct {
	env    *app.Env
	missed atomic.Bool
}

// limit returns the context for one wait, and a function to call when that is over. The count of answers may be nil.
func (g *grace) limit(ctx context.Context, answers func() int64) (context.Context, func()) {
	allowed := signalGrace
	if g.missed.Load() {
		allowed = cleanupGrace
	}
	ctx, cancel := g.env.WithGrace(ctx, app.Grace{Time: allowed, Progress: answers, Cause: errInterrupted})
	return ctx, func() {
		if errors.Is(context.Cause(ctx), errInterrupted) {
			g.missed.Store(true)
		}
		cancel()
	}
}
