package kafkasource

import (
	"fmt"
	"sync/atomic"
	"time"

	"kpipe/internal/kafka"
)

// A meter passes the reader's progress to the goroutine that draws it.
type meter struct {
	shown     bool
	total     int64
	measured  time.Time
	done      atomic.Int64
	positions atomic.Pointer[kafka.Offsets]
	lag       atomic.Int64
}

func (r *reader) showProgress() {
	m := &r.meter
	if !r.o.Endless {
		m.total = r.left()
		m.shown = r.env.Progress(min(m.total, r.o.Limit), "records", func() (int64, string) { return m.done.Load(), "" })
		return
	}
	m.shown = r.env.Progress(-1, "records", func() (int64, string) {
		return r.env.Stats.Written.Load(), fmt.Sprintf(" following, lag %d", m.lag.Load())
	})
	if m.shown {
		go r.measureLag()
	}
}

func (r *reader) left() (n int64) {
	for _, c := range r.cursors {
		n += c.left()
	}
	return n
}

func (r *reader) measure() {
	m := &r.meter
	if !m.shown || time.Since(m.measured) < 100*time.Millisecond {
		return
	}
	switch m.measured = time.Now(); {
	case r.o.Endless:
		m.positions.Store(new(r.positions()))
	case r.o.Limit < m.total:
		m.done.Store(r.out.rows)
	default:
		m.done.Store(m.total - r.left())
	}
}

func (r *reader) measureLag() {
	for range time.Tick(time.Second) {
		positions := r.meter.positions.Load()
		if positions == nil {
			continue
		}
		ends, err := r.admin.Ends(r.ctx, positions.Partitions(), !r.o.uncommitted)
		var lag int64
		for p, end := range ends {
			lag += max(end-(*positions)[p], 0)
		}
		if err == nil {
			r.meter.lag.Store(lag)
		}
	}
}
