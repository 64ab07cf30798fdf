package maxcompute

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"kpipe/internal/app"
)

const (
	maxBackoff = 30 * time.Second
	// Throttling is waited out for this many times Config.Retries, which by
	// default outlasts the service's five-minute windows.
	throttlePatience = 4
	// stopGrace is how long the service may make no progress once Config.Stopping has ended.
	// A signal asks for a clean stop, which still needs the last rows to be committed.
	stopGrace = 10 * time.Second
)

// ErrNoProgress is wrapped by the error of a request that reached Config.Timeout.
var ErrNoProgress = errors.New("no progress")

// A watchdog ends a request that makes no progress.
type watchdog struct {
	client *Client
	cancel context.CancelCauseFunc

	mu    sync.Mutex
	last  time.Time
	timer *time.Timer
}

// watch returns the context for one request. Call progress whenever bytes move, and stop at the end.
func (c *Client) watch(ctx context.Context) (_ context.Context, progress, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watchdog{client: c, cancel: cancel, last: time.Now()}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(c.cfg.Timeout, func() { w.check(ctx) })
	forget := context.AfterFunc(c.cfg.Stopping, func() { w.check(ctx) })
	return ctx, w.progress, func() {
		forget()
		cancel(nil)
		w.check(ctx)
	}
}

func (w *watchdog) progress() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.last = time.Now()
}

// check ends the request if its time is up, and otherwise sets the timer for when it will be.
func (w *watchdog) check(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := w.client
	limit, cause := c.cfg.Timeout, ErrNoProgress
	if c.cfg.Stopping.Err() != nil && c.stopGrace < limit {
		limit, cause = c.stopGrace, fmt.Errorf("%w, with %w", app.ErrInterrupted, ErrNoProgress)
	}
	switch left := limit - time.Since(w.last); {
	case ctx.Err() != nil:
		w.timer.Stop()
	case left > 0:
		w.timer.Reset(left)
	default:
		w.cancel(fmt.Errorf("%w for %s", cause, limit))
	}
}

// backoff paces the attempts of one operation.
type backoff struct {
	client              *Client
	began               time.Time
	failures, throttles int
}

func (c *Client) newBackoff() *backoff { return &backoff{client: c, began: time.Now()} }

// wait pauses before another attempt, or returns cause if there should be none.
func (b *backoff) wait(ctx context.Context, cause error) error {
	cfg := &b.client.cfg
	attempts := b.failures + b.throttles
	switch kindOf(cause) {
	case transient:
		b.failures++
	case throttled:
		b.throttles++
	default:
		return cause
	}
	if b.failures > cfg.Retries || b.throttles > cfg.Retries*throttlePatience {
		return fmt.Errorf("%w (gave up after %d attempts)", cause, attempts+1)
	}
	pause := min(min(cfg.Backoff, maxBackoff)<<min(attempts, 20), maxBackoff)
	pause -= rand.N(pause/4 + 1)
	if e, ok := errors.AsType[*Error](cause); ok {
		pause = max(pause, min(e.hold, maxBackoff))
	}
	if cfg.Retrying != nil {
		cfg.Retrying(cause, pause)
	}
	return b.pause(ctx, pause, cause)
}

// pause sleeps. Once the client is stopping, it fails rather than let the operation outlast stopGrace.
func (b *backoff) pause(ctx context.Context, d time.Duration, cause error) error {
	end := time.Now().Add(d)
	stopping := b.client.cfg.Stopping
	select {
	case <-ctx.Done():
	case <-stopping.Done():
	case <-time.After(d):
	}
	if stopping.Err() != nil && end.Sub(b.began) > b.client.stopGrace {
		return fmt.Errorf("%w while waiting: %w", app.ErrInterrupted, cause)
	}
	return sleep(ctx, time.Until(end))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}
