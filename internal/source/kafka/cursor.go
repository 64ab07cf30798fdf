package kafkasource

import (
	"slices"
	"time"

	"golang.org/x/time/rate"

	"kpipe/internal/kafka"
	"kpipe/internal/ranges"
)

// A cursor is how far one partition has been read. A read ends when every cursor is done, which
// only a position can bring about.
type cursor struct {
	partition kafka.Partition
	next      int64
	spans     []ranges.Range // in order; the first holds next
	notBefore int64          // the start time, while no record has reached it

	// fetching says that the consumer is delivering this partition's records from next on.
	fetching bool
	pace     *rate.Limiter
	resumeAt time.Time
}

func endlessCursor(p kafka.Partition, start int64) *cursor {
	return &cursor{partition: p, next: start, spans: []ranges.Range{{Topic: p.Topic, Partition: p.ID, To: Unlimited}}}
}

func (c *cursor) done() bool { return len(c.spans) == 0 }

// advance notes that nothing before offset is left to write. It never passes the end of the last range.
func (c *cursor) advance(offset int64) {
	for len(c.spans) > 0 && max(offset, c.spans[0].From) >= c.spans[0].To {
		c.next, c.spans = max(c.next, c.spans[0].To), c.spans[1:]
	}
	if len(c.spans) > 0 {
		c.next = max(c.next, offset, c.spans[0].From)
	}
}

// remaining returns the ranges that are still to be read.
func (c *cursor) remaining() []ranges.Range {
	spans := slices.Clone(c.spans)
	if len(spans) > 0 {
		spans[0].From = c.next
	}
	return spans
}

// left counts the offsets that are still to be read.
func (c *cursor) left() (n int64) {
	for _, span := range c.spans {
		n += span.To - max(span.From, c.next)
	}
	return n
}
