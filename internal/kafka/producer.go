package kafka

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"kpipe/internal/stream"
)

// ProducerOptions are what a producer needs beyond the connection's settings.
type ProducerOptions struct {
	// TransactionalID makes the producer transactional. Creating it fences every earlier
	// producer with this id and ends that one's open transaction.
	TransactionalID    string
	TransactionTimeout time.Duration
	MaxBatchBytes      int // the topic's max.message.bytes
}

// A Message is a record to write. Its topic, partition and timestamp are all set; its offset is unused.
type Message struct {
	stream.Record
	Line int64 // where in the input it came from
}

// A Producer writes messages in order. After the first failure, a *DeliveryError, it sends nothing more.
// One goroutine uses it.
type Producer interface {
	// Send copies messages into a bounded queue, and waits while that is full.
	Send(ctx context.Context, messages []Message) error
	// Flush returns nil only once every message sent so far is acknowledged.
	Flush(ctx context.Context) error
	// Acknowledged returns how many messages were, and the offset after the last in each partition.
	Acknowledged() (int64, Offsets)

	// Begin opens a transaction.
	Begin() error
	// AddOffsets makes a group's offsets part of the transaction.
	AddOffsets(ctx context.Context, group string, offsets Offsets) error
	// Commit ends a flushed transaction. After an error it may or may not have been committed.
	Commit(ctx context.Context) error
	// Abort drops the transaction and what is still queued.
	Abort(ctx context.Context) error

	Close()
}

// QueueRecords bounds a producer's queue.
const QueueRecords = 32_000

// QueueBytes bounds it too, at the size asked for if one is. But there is always room for the
// largest record, which would otherwise wait for ever.
func (o ProducerOptions) QueueBytes(asked int) int {
	return max(cmp.Or(asked, 8<<20), 2*o.MaxBatchBytes)
}

// CheckTimestamp refuses a time that both clients would garble, since they pass it through 64-bit nanoseconds.
func (m *Message) CheckTimestamp() error {
	if limit := int64(math.MaxInt64 / time.Millisecond); m.Timestamp > limit || m.Timestamp < -limit {
		return fmt.Errorf("timestamp %d is not between the years 1678 and 2262; is it in milliseconds?", m.Timestamp)
	}
	return nil
}
