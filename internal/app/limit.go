package app

import (
	"context"

	"golang.org/x/time/rate"
)

// A Limit paces records or bytes. The nil Limit never waits.
type Limit struct{ limiter *rate.Limiter }

// NewLimit allows so many units a second, in bursts of a twentieth of that. Zero means no limit.
func NewLimit(perSecond float64) *Limit {
	if perSecond <= 0 {
		return nil
	}
	return &Limit{rate.NewLimiter(rate.Limit(perSecond), int(min(max(perSecond/20, 1), 1<<30)))}
}

// Burst is the most that should go out between two waits.
func (l *Limit) Burst() int {
	if l == nil {
		return 1 << 30
	}
	return l.limiter.Burst()
}

// Wait returns when n more units are allowed.
func (l *Limit) Wait(ctx context.Context, n int) error {
	for ; l != nil && n > 0; n -= l.Burst() {
		if l.limiter.WaitN(ctx, min(n, l.Burst())) != nil {
			<-ctx.Done() // the limiter gives up early when it sees a deadline coming
			return context.Cause(ctx)
		}
	}
	return nil
}
