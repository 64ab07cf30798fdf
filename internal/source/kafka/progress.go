package kafkasource

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"kpipe/internal/kafka"
)

// A meter passes the reader's progress to the goroutine that draws it.
type meter struct {
	*task
	cursors *cursorSet

	shown     bool
	total     int64
	measured  time.Time
	done      atomic.Int64
	positions atomic.Pointer[kafka.Offsets]
	lag       atomic.Int64
}

func (m *meter) show(ctx context.Context) {
	if !m.o.Endless {
		m.total = m.cursors.left()
		m.shown = m.env.Progress(min(m.total, m.o.Limit), "records", func() (int64, string) { return m.done.Load(), "" })
		return
	}
	m.shown = m.env.Progress(-1, "records", func() (int64, string) {
		return m.env.Stats.Written.Load(), fmt.Sprintf(" following, lag %d", m.lag.Load())
	})
	if m.shown {
		go m.measureLag(ctx)
	}
}

func (m *meter) update(rows int64) {
	if !m.shown || time.Since(m.measured) < 100*time.Millisecond {
		return
	}
	m.measured = time.Now()
	switch {
	case m.o.Endless:
		m.positions.Store(new(m.cursors.positions()))
	case m.o.Limit < m.total:
		m.done.Store(rows)
	default:
		m.done.Store(m.total - m.cursors.left())
	}
}

func (m *meter) measureLag(ctx context.Context) {
	for range time.Tick(time.Second) {
		positions := m.positions.Load()
		if positions == nil {
			continue
		}
		ends, err := m.admin.Ends(ctx, positions.Partitions(), !m.o.uncommitted)
		var lag int64
		for p, end := range ends {
			lag += max(end-(*positions)[p], 0)
		}
		if err == nil {
			m.lag.Store(lag)
		}
	}
}
