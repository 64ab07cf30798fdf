package kafkasource

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/time/rate"

	"kpipe/internal/app"
	"kpipe/internal/stream"
)

// A pacer applies --rate and --byte-rate.
type pacer struct{ records, bytes budget }

// A budget is a limit, and what it has granted but is not yet used.
type budget struct {
	limit  *app.Limit // nil if there is none
	credit int
}

// spend charges a record, and reports whether it must wait before it is written.
func (p *pacer) spend(record *stream.Record) bool {
	if p.records.limit != nil {
		p.records.credit--
	}
	if p.bytes.limit != nil {
		p.bytes.credit -= len(record.Key) + len(record.Value)
	}
	return p.records.credit < 0 || p.bytes.credit < 0
}

func (p *pacer) wait(ctx context.Context) error {
	return cmp.Or(p.records.refill(ctx), p.bytes.refill(ctx))
}

func (b *budget) refill(ctx context.Context) error {
	if b.credit >= 0 {
		return nil
	}
	grant := max(-b.credit, b.limit.Burst())
	b.credit += grant
	return b.limit.Wait(ctx, grant)
}

// restNeeded applies --partition-rate, and returns 0 if the next record may be written. A partition that
// is ahead is fetched again later, which keeps no records in memory and delays no other partition.
func (c *cursor) restNeeded(perSecond float64) time.Duration {
	now := time.Now()
	if c.pace == nil {
		// The bucket holds a second's worth, to cover the time that a new fetch takes, but starts nearly empty.
		burst := int(min(max(perSecond, 1), 1<<30))
		c.pace = rate.NewLimiter(rate.Limit(perSecond), burst)
		c.pace.AllowN(now, burst-max(burst/20, 1))
	}
	if c.pace.AllowN(now, 1) {
		return 0
	}
	lacking := max(perSecond/2, 1) - c.pace.TokensAt(now)
	return max(time.Duration(lacking/perSecond*float64(time.Second)), 1)
}
