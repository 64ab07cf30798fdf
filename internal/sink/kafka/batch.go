package kafkasink

import (
	"kpipe/internal/format/cdc"
	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

// anyPartition marks a message without a key until the sink, which sees them in order, deals it out.
const anyPartition = -1

// A batch is the messages made of a run of rows, and the memory that they point into.
type batch struct {
	messages []kafka.Message
	notes    []note // one for each message

	arena   stream.Arena
	headers []stream.Header
	changes []cdc.Change
	columns []cdc.Column
}

// A note is what a worker tells the sink about a message.
type note struct {
	topic      *topic
	hashedOver int32 // the number of partitions among which its key chose, or 0 if its key did not
	limit      int   // on its batchSize
	stamped    bool  // the row gave the timestamp; otherwise it is the time of sending
	losses     losses
	half       *cdc.Change // if the row is half of an update
}

func (b *batch) Len() int { return len(b.messages) }

func (b *batch) Truncate(n int) { b.messages, b.notes = b.messages[:n], b.notes[:n] }

func (b *batch) Reset() {
	b.Truncate(0)
	b.arena.Reset()
	b.headers, b.changes, b.columns = b.headers[:0], b.changes[:0], b.columns[:0]
}

func (b *batch) add(m kafka.Message, n note) {
	b.messages, b.notes = append(b.messages, m), append(b.notes, n)
}

// keep returns a copy that lasts as long as the batch.
func (b *batch) keep(bytes []byte) []byte { return b.arena.Keep(append(b.arena.Tail(), bytes...)) }
