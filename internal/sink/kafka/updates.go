package kafkasink

import (
	"bytes"
	"fmt"
	"slices"

	"kpipe/internal/format"
	"kpipe/internal/format/cdc"
	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

// An updateJoiner makes one message of a -U row and the +U row after it, which may come in the next batch.
type updateJoiner struct {
	encoder  *cdc.Encoder
	split    bool // only an update with unchanged columns is joined
	guard    cdc.KeyGuard
	identity []byte
	out      batch

	held     kafka.Message // a -U that waits for the next row, if heldNote has a Change
	heldNote note
}

// join returns the messages to send for a batch. They are valid until the next call.
func (j *updateJoiner) join(in *batch) (*batch, error) {
	j.out.Reset()
	for i, m := range in.messages {
		n := in.notes[i]
		_, rejected, err := j.guard.Next(n.Change.Op, j.identify(&m, &n), n.Partial)
		if err != nil {
			return &j.out, err
		}
		// Alone, a -U with unchanged columns would delete them. It is rejected, or its +U says enough.
		if j.heldNote.Change != nil && (j.merge(&m, &n) || j.heldNote.Partial != nil) {
			j.heldNote = note{}
		}
		j.passHeld()
		if rejected {
			continue
		}
		if n.Change.Op == format.OpUpdateBefore && (!j.split || n.Partial != nil) {
			j.held, j.heldNote = m, n
		} else {
			j.out.add(m, n)
		}
	}
	if j.heldNote.Change != nil { // its batch is about to be reused
		j.held.Record, j.heldNote.Change = cloneRecord(j.held.Record), j.heldNote.Change.Clone()
	}
	return &j.out, nil
}

// identify returns the table and the key of a change with unchanged columns, which lasts until the next call.
// The message's own key may be another, or none.
func (j *updateJoiner) identify(m *kafka.Message, n *note) []byte {
	if n.Partial == nil {
		return nil
	}
	c := n.Change
	j.identity = fmt.Appendf(j.identity[:0], "%q %q %q %q %q", m.Topic, c.Database, c.Schema, c.Table, m.Key)
	for _, column := range c.Columns {
		if slices.Contains(c.PrimaryKey, string(column.Name)) {
			j.identity = fmt.Appendf(j.identity, " %q", column.Value)
		}
	}
	return j.identity
}

// release returns the held message alone, since a commit must cover every row so far.
func (j *updateJoiner) release() *batch {
	j.out.Reset()
	if j.heldNote.Partial == nil { // that one changes nothing by itself, and can wait
		j.passHeld()
	}
	return &j.out
}

func (j *updateJoiner) passHeld() {
	if j.heldNote.Change != nil {
		j.out.add(j.held, j.heldNote)
		j.heldNote = note{}
	}
}

// merge turns m into the whole update if it is the other half of the one that is held. Halves under
// different keys stay apart, since the old key's partition needs a message too.
func (j *updateJoiner) merge(m *kafka.Message, n *note) bool {
	before, after := j.heldNote.Change, n.Change
	samePartition := m.Partition == j.held.Partition || n.hashedOver > 0 // the topic may have grown between them
	if after.Op != format.OpUpdateAfter ||
		m.Topic != j.held.Topic || !samePartition || !bytes.Equal(m.Key, j.held.Key) ||
		!bytes.Equal(before.Database, after.Database) || !bytes.Equal(before.Schema, after.Schema) || !bytes.Equal(before.Table, after.Table) {
		return false
	}
	grown, ok := j.encoder.AppendUpdate(j.out.memory.Arena.Tail(), before, after)
	whole := m.Record
	whole.Value = j.out.memory.Arena.Keep(grown)
	if !ok || batchSize(&whole) > n.limit {
		return false
	}
	m.Record = whole
	n.Losses |= j.heldNote.Losses
	return true
}

func cloneRecord(r stream.Record) stream.Record {
	headers := make([]stream.Header, len(r.Headers))
	for i, h := range r.Headers {
		headers[i] = stream.Header{Key: bytes.Clone(h.Key), Value: bytes.Clone(h.Value)}
	}
	r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), headers
	return r
}
