// Package kafka is what kpipe needs of a Kafka client. The interfaces move batches and hold no
// policy: every rule about ranges, partitioning and commits lives above them, once for both clients.
package kafka

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"kpipe/internal/stream"
)

// A Partition names one partition of a topic.
type Partition struct {
	Topic string
	ID    int32
}

func (p Partition) String() string { return fmt.Sprintf("topic %s partition %d", p.Topic, p.ID) }

// Compare orders partitions by topic, then number.
func (p Partition) Compare(q Partition) int {
	return cmp.Or(strings.Compare(p.Topic, q.Topic), cmp.Compare(p.ID, q.ID))
}

// Offsets holds one offset for each of some partitions.
type Offsets map[Partition]int64

// Partitions returns the partitions in order.
func (o Offsets) Partitions() []Partition { return slices.SortedFunc(maps.Keys(o), Partition.Compare) }

// A Topic is a topic's metadata.
type Topic struct {
	Name       string
	ID         string // differs once the topic is created anew; empty before Kafka 2.8
	Partitions int32
	Internal   bool
}

// IsTopicName reports whether a name has the length and the characters that Kafka allows a topic.
func IsTopicName(name string) bool {
	const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return name != "" && len(name) <= 249 && strings.Trim(name, legal) == ""
}

// A Stamp is the first offset at or after a time, and that record's own timestamp.
type Stamp struct{ Offset, Timestamp int64 }

// Admin looks things up. Each call makes one request a broker, however many partitions it covers.
type Admin interface {
	ClusterID(ctx context.Context) (string, error)
	// Topics returns the named topics, or all if none is named, by name. A missing one is ErrNoTopic.
	Topics(ctx context.Context, names ...string) ([]Topic, error)
	// CreateTopic returns the topic once a broker lists it, which others may do later. One that exists already is no error.
	CreateTopic(ctx context.Context, name string, partitions int32) (Topic, error)
	// TopicConfig returns a topic's settings, such as max.message.bytes.
	TopicConfig(ctx context.Context, name string) (map[string]string, error)

	// Starts returns the lowest offsets that can be fetched.
	Starts(ctx context.Context, partitions []Partition) (Offsets, error)
	// Ends returns the high watermarks, or if stable the starts of the oldest open transactions.
	Ends(ctx context.Context, partitions []Partition, stable bool) (Offsets, error)
	// After looks a time up. It leaves out partitions that have nothing at or after it.
	After(ctx context.Context, partitions []Partition, millis int64) (map[Partition]Stamp, error)
	// Peek makes one fetch from each offset without waiting, and hands each result to visit.
	Peek(ctx context.Context, from Offsets, visit func(Fetch)) error
	// Expansion samples the logs at some offsets, without retrying. If each of their brokers sends one
	// byte, it says how many bytes of memory the decoded records take. With nothing there it is 0.
	Expansion(ctx context.Context, from Offsets) (float64, error)

	// Committed returns a group's offsets, once no transaction is about to change them. It leaves
	// out partitions that have none.
	Committed(ctx context.Context, group string, partitions []Partition) (Offsets, error)
	// Commit sets a group's offsets from outside it. If it has members, that is ErrGroupActive.
	Commit(ctx context.Context, group string, offsets Offsets) error
	// GroupActive reports whether the group has members.
	GroupActive(ctx context.Context, group string) (bool, error)
}

// A Driver makes the parts that one client library provides.
type Driver interface {
	// Consume asks each broker for fetchBytes at a time, unless the user has set fetch.max.bytes.
	Consume(starts Offsets, fetchBytes int) (Consumer, error)
	Join(m Membership) (Member, error)
	Produce(o ProducerOptions) (Producer, error)
	// Check says why this client cannot write a message faithfully, if it cannot. Any goroutine may call it.
	Check(m *Message) error
}

// A Fetch is a run of one partition's records, in order. Offsets may have gaps.
type Fetch struct {
	Partition Partition
	Records   []stream.Record
	Next      int64 // everything before this offset has been handed over; 0 if that is not known
	Err       error // ErrOutOfRange, from Peek
}

// A Consumer reads given partitions from given offsets. It never resets or commits an offset, and
// retries whatever can pass. One goroutine uses it.
type Consumer interface {
	// Poll waits at most so long for fetches, which are valid until the next call.
	// They count even beside an error. After ErrOutOfRange some partition gives nothing until sought.
	Poll(wait time.Duration) ([]Fetch, error)
	// Seek starts or moves partitions. Later polls return nothing from their earlier positions.
	Seek(starts Offsets) error
	// Stop ends fetching from partitions until they are sought again.
	Stop(partitions []Partition) error
	Close()
}

// Membership asks for a place in a consumer group. The callbacks come one at a time, on the
// client's goroutine. Every rebalance revokes all partitions before it assigns any.
type Membership struct {
	Group    string
	Topics   []string
	Refresh  time.Duration // how often to look for new partitions
	Assigned func([]Partition)
	Revoked  func(Member) // the member may still commit, unless it was expelled
	Failed   func(error)  // for what retrying cannot mend
}

// A Member holds a place in a group and fetches nothing: a Consumer does that. So it stays in
// the group however long the output blocks.
type Member interface {
	// Subscribe replaces the list of topics with a longer one.
	Subscribe(topics []string) error
	// Commit fails with ErrRebalanced if the group has moved on.
	Commit(ctx context.Context, offsets Offsets) error
	// Close leaves the group, after a last call of Revoked.
	Close()
}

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

// Heartbeat is how often a member asks whether the group is rebalancing.
const Heartbeat = time.Second

// CheckTimestamp refuses a time that both clients would garble, since they pass it through 64-bit nanoseconds.
func (m *Message) CheckTimestamp() error {
	if limit := int64(math.MaxInt64 / time.Millisecond); m.Timestamp > limit || m.Timestamp < -limit {
		return fmt.Errorf("timestamp %d is not between the years 1678 and 2262; is it in milliseconds?", m.Timestamp)
	}
	return nil
}
