package kafkasource

import (
	"slices"
	"time"

	"golang.org/x/time/rate"

	"kpipe/internal/app"
	"kpipe/internal/stream"
)

// pace holds --rate and --byte-rate, and what has been granted but not yet used.
type pace struct {
	records, bytes           *app.Limit
	recordCredit, byteCredit int
}

// throttle returns when the record may be written.
func (r *reader) throttle(record *stream.Record) error {
	p := &r.pace
	if p.records == nil && p.bytes == nil {
		return nil
	}
	if err := r.spend(p.records, &p.recordCredit, 1); err != nil {
		return err
	}
	return r.spend(p.bytes, &p.byteCredit, len(record.Key)+len(record.Value))
}

func (r *reader) spend(limit *app.Limit, credit *int, cost int) error {
	if *credit -= cost; *credit >= 0 {
		return nil
	}
	if err := r.flush(); err != nil {
		return err
	}
	if err := r.waveIfDue(); err != nil {
		return err
	}
	grant := max(-*credit, limit.Burst())
	*credit += grant
	return limit.Wait(r.ctx, grant)
}

// allow applies --partition-rate. A partition that is ahead rests and is fetched again later, which
// holds no records in memory and no other partition back.
func (r *reader) allow(c *cursor) bool {
	now, perSecond := time.Now(), r.o.PartitionRate
	if c.pace == nil {
		// The bucket holds a second's worth, to cover the time that a new fetch takes, but starts nearly empty.
		burst := int(min(max(perSecond, 1), 1<<30))
		c.pace = rate.NewLimiter(rate.Limit(perSecond), burst)
		c.pace.AllowN(now, burst-max(burst/20, 1))
	}
	if c.pace.AllowN(now, 1) {
		return true
	}
	lacking := max(perSecond/2, 1) - c.pace.TokensAt(now)
	c.fetching, c.resumeAt = false, now.Add(time.Duration(lacking/perSecond*float64(time.Second)))
	r.moved, r.resting = append(r.moved, c), append(r.resting, c)
	return false
}

func (r *reader) wakeRested() {
	r.resting = slices.DeleteFunc(r.resting, func(c *cursor) bool {
		if time.Now().Before(c.resumeAt) {
			return false
		}
		c.resumeAt = time.Time{}
		r.moved = append(r.moved, c)
		r.watch.progressed()
		return true
	})
}
