package kafkasink

import (
	"bytes"

	"kpipe/internal/format/cdc"
	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

// pairs makes one message of a -U row and the +U row after it, which may come in the next batch.
type pairs struct {
	encoder cdc.Encoder
	out     batch

	held     kafka.Message // a -U that waits for the next row, if heldNote has a half
	heldNote note
}

// join returns the messages to send for a batch. They are valid until the next call.
func (p *pairs) join(in *batch) *batch {
	p.out.Reset()
	for i, m := range in.messages {
		n := in.notes[i]
		if p.heldNote.half != nil && p.merge(&m, &n) {
			p.heldNote = note{}
		}
		p.letGo()
		if n.half != nil && n.half.Op == cdc.Before {
			p.held, p.heldNote = m, n
		} else {
			p.out.add(m, n)
		}
	}
	if p.heldNote.half != nil { // its batch is about to be reused
		p.held.Record, p.heldNote.half = cloneRecord(p.held.Record), p.heldNote.half.Clone()
	}
	return &p.out
}

// release gives up waiting: a commit must cover every row so far.
func (p *pairs) release() *batch {
	p.out.Reset()
	p.letGo()
	return &p.out
}

func (p *pairs) letGo() {
	if p.heldNote.half != nil {
		p.out.add(p.held, p.heldNote)
		p.heldNote = note{}
	}
}

// merge turns m into the whole update if it is the other half of the one that is held. Halves under
// different keys stay apart, since the old key must hear of the change in its own partition.
func (p *pairs) merge(m *kafka.Message, n *note) bool {
	before, after := p.heldNote.half, n.half
	samePartition := m.Partition == p.held.Partition || n.hashedOver > 0 // the topic may have grown between them
	if after == nil || after.Op != cdc.After ||
		m.Topic != p.held.Topic || !samePartition || !bytes.Equal(m.Key, p.held.Key) ||
		!bytes.Equal(before.Database, after.Database) || !bytes.Equal(before.Table, after.Table) {
		return false
	}
	grown, ok := p.encoder.AppendUpdate(p.out.arena.Tail(), before, after)
	whole := m.Record
	if whole.Value = p.out.arena.Keep(grown); !ok || batchSize(&whole) > n.limit {
		return false
	}
	m.Record = whole
	n.losses |= p.heldNote.losses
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
