package kafkasink

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/delivery"
	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

// A sink does what has to be done in input order: it deals keyless messages out, paces them and sends them.
type sink struct {
	*plan
	env   *app.Env
	admin kafka.Admin
	grace *grace

	name           string
	noTransactions error // why there can be none, if so
	records, bytes *app.Limit
	fromFile       bool
	pairs          *pairs // in the modes for change data

	mu       sync.Mutex // the commit loop and tend take turns
	producer *producer
	transaction
	sent       int64 // messages made of rows
	heartbeats int64
	unflushed  bool
	failed     bool // the producer's error is the run's
	losses     tally
}

func (s *sink) Write(ctx context.Context, b *batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pairs != nil {
		b = s.pairs.join(b)
	}
	return s.send(ctx, b)
}

func (s *sink) send(ctx context.Context, b *batch) error {
	most := s.maxRecords
	if most > 0 && int64(b.Len()) > most-s.sent {
		b.Truncate(int(most - s.sent))
	}
	for messages, notes := b.messages, b.notes; len(messages) > 0; {
		if ctx.Err() != nil { // a check in the background has failed
			return context.Cause(ctx)
		}
		n, size, full := s.measure(messages, notes)
		if err := s.pace(ctx, n, size); err != nil {
			return err
		}
		if err := s.useAddedPartitions(ctx, notes[:n]); err != nil {
			return err
		}
		s.finish(messages[:n], notes[:n])
		if err := s.begin(ctx); err != nil {
			return err
		}
		s.sent, s.unflushed = s.sent+int64(n), true
		if err := s.producer.send(ctx, messages[:n]); err != nil {
			s.failed = true
			return err
		}
		if full != nil {
			if err := s.flush(ctx); err != nil {
				return err
			}
			full.unflushed = 0
		}
		messages, notes = messages[n:], notes[n:]
	}
	s.countAcknowledged()
	if most > 0 && s.sent == most {
		return delivery.ErrEnough
	}
	return nil
}

// measure says how many messages may be sent at once, and their size. The client sizes its batches
// for one topic, so a topic with a lower limit is full, and needs a flush, before it could get more.
func (s *sink) measure(messages []kafka.Message, notes []note) (n, size int, full *topic) {
	mostRecords, mostBytes := min(len(messages), s.records.Burst()), s.bytes.Burst()
	for ; n < mostRecords && size < mostBytes; n++ {
		m := &messages[n]
		if t := notes[n].topic; t.maxBytes < s.maxBatchBytes {
			if t.unflushed += batchSize(&m.Record); t.unflushed > t.maxBytes {
				return n, size, t
			}
		}
		size += m.Size()
	}
	return n, size, nil
}

// pace waits for the rate limits. After a signal a pipe is still drained, but a file can wait for another run.
func (s *sink) pace(ctx context.Context, records, bytes int) error {
	if s.fromFile {
		ctx = s.env.Stopping
	}
	err := cmp.Or(s.records.Wait(ctx, records), s.bytes.Wait(ctx, bytes))
	if err != nil && s.fromFile {
		return stream.Incomplete.Errorf("interrupted")
	}
	return err
}

// useAddedPartitions comes before any message is placed. Workers learn of added partitions out of
// order, so the change is made here, at one point of the input, and no key moves back and forth.
func (s *sink) useAddedPartitions(ctx context.Context, notes []note) error {
	for i := range notes {
		if t := notes[i].topic; t.partitions.Load() > t.inUse {
			if err := s.grow(ctx, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// grow starts to use a topic's added partitions.
func (s *sink) grow(ctx context.Context, t *topic) error {
	was, now := t.inUse, t.partitions.Load()
	// A key's older records are stored before any goes to its new partition.
	if err := s.flush(ctx); err != nil {
		return err
	}
	if err := s.producer.refresh(ctx, t.Name, now); err != nil {
		return fmt.Errorf("looking up the partitions that were added to topic %s: %w", t.Name, err)
	}
	t.inUse = now
	grown := fmt.Sprintf("topic %s has grown from %d to %d partitions", t.Name, was, now)
	switch {
	case s.partition != anyPartition || s.keepPartition: // no record moves
	case s.mode.changes() && len(s.key) == 0:
		s.env.Warnf("%s; changes without a key stay in partition 0, and another run will need --partition 0", grown)
	default:
		s.env.Warnf("%s; records now go where a new writer would put them, so those of one key may lie in two partitions", grown)
	}
	return nil
}

// finish sets what the workers left open.
func (s *sink) finish(messages []kafka.Message, notes []note) {
	now := time.Now().UnixMilli()
	for i := range messages {
		m, n := &messages[i], &notes[i]
		t := n.topic
		if m.Partition == anyPartition {
			m.Partition, t.turn = t.turn, (t.turn+1)%t.inUse
		} else if n.hashedOver > 0 && n.hashedOver != t.inUse {
			m.Partition = partitionOf(m.Key, t.inUse)
		}
		if !n.stamped {
			m.Timestamp = now
		} else if !t.warned {
			s.watchTimestamp(m, t, now)
		}
		if n.losses != 0 {
			s.losses.add(n.losses, m.Line)
		}
	}
}

func (s *sink) watchTimestamp(m *kafka.Message, t *topic, now int64) {
	switch {
	case t.brokerTime:
		s.env.Warnf("topic %s has message.timestamp.type=LogAppendTime, so the broker's clock replaces the rows' timestamps", t.Name)
	case t.retention > 0 && m.Timestamp >= 0 && m.Timestamp < now-t.retention.Milliseconds():
		s.env.Warnf("line %d is stamped %s, older than the retention of topic %s (%v), so the broker may soon delete it; a longer retention.ms would keep it",
			m.Line, time.UnixMilli(m.Timestamp).UTC().Format(time.RFC3339), t.Name, t.retention)
	default:
		return
	}
	t.warned = true
}

func (s *sink) flush(ctx context.Context) error {
	err := s.producer.flush(ctx)
	s.unflushed, s.failed = false, s.failed || err != nil
	s.countAcknowledged()
	return err
}

// countAcknowledged is for a plain producer, whose records are written once they are acknowledged.
func (s *sink) countAcknowledged() {
	if !s.producer.transactional() {
		n, _ := s.producer.acknowledged()
		s.env.Stats.Written.Store(max(n-s.heartbeats, s.env.Stats.Written.Load()))
	}
}
