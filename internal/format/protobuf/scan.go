package protobuf

import (
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"kpipe/internal/format/typed"
)

// The wire may hold fields in any order and any number of times, so each message is first scanned
// into a chain of pieces for each field, and then written in the order of its declaration.

// A piece is one occurrence of a field. It holds no pointer, so scanning costs the collector nothing.
type piece struct {
	bits       uint64 // a number
	start, end int32  // or where its bytes are in the whole message
	next       int32  // the field's next piece, or 0
	delimited  bool
}

// A chain locates a field's pieces. For a oneof, first is the field that is set, plus one.
type chain struct{ first, last int32 }

// scan reads the occurrences of a message, which merge, and returns a chain for each field.
func (d *decoder) scan(m *Message, occurrence int32, merge bool) []chain {
	base := len(d.chains)
	d.chains = append(d.chains, make([]chain, len(m.fields)+m.oneofs)...)
	chains := d.chains[base:]
	for ; occurrence != 0 && d.err == nil; occurrence = d.pieces[occurrence].next {
		if d.scanPiece(m, chains, d.pieces[occurrence]); !merge {
			break
		}
	}
	return chains
}

func (d *decoder) scanPiece(m *Message, chains []chain, outer piece) {
	for b := d.bytes(outer); len(b) > 0; {
		number, wire, size := protowire.Number(b[0]>>3), protowire.Type(b[0]&7), 1
		if b[0] >= 0x80 || number == 0 {
			if number, wire, size = protowire.ConsumeTag(b); size < 0 {
				d.fail(wireError(size))
				return
			}
		}
		b = b[size:]
		var p piece
		if wire == protowire.BytesType || wire == protowire.StartGroupType {
			var content []byte
			if wire == protowire.BytesType {
				content, size = protowire.ConsumeBytes(b)
				p.start = outer.end - int32(len(b)-size+len(content))
			} else {
				content, size = protowire.ConsumeGroup(number, b)
				p.start = outer.end - int32(len(b))
			}
			p.end, p.delimited = p.start+int32(len(content)), true
		} else {
			p.bits, size = consumeNumber(b, wire)
		}
		i := m.index(number)
		switch {
		case size < 0 && i < 0:
			d.fail(fmt.Errorf("field number %d: %w", number, wireError(size)))
			return
		case size < 0:
			d.fail(typed.In(m.fields[i].name, wireError(size)))
			return
		}
		if b = b[size:]; i < 0 {
			d.unknown = true
			continue
		}
		f := &m.fields[i]
		if wire != f.wire && (!f.list || wire != protowire.BytesType || f.message != nil) {
			d.fail(typed.In(f.name, fmt.Errorf("wire type %d is not that of %s; was it written as another message type?", wire, f.kind)))
			return
		}
		if f.oneof >= 0 {
			set := &chains[len(m.fields)+f.oneof].first
			if *set != 0 && *set != int32(i+1) {
				chains[*set-1] = chain{}
			}
			*set = int32(i + 1)
		}
		c, at := &chains[i], int32(len(d.pieces))
		if d.pieces = append(d.pieces, p); c.first == 0 {
			c.first = at
		} else {
			d.pieces[c.last].next = at
		}
		c.last = at
	}
}

// consumeNumber returns a negative size as protowire does.
func consumeNumber(b []byte, wire protowire.Type) (uint64, int) {
	switch wire {
	case protowire.VarintType:
		return protowire.ConsumeVarint(b)
	case protowire.Fixed32Type:
		v, size := protowire.ConsumeFixed32(b)
		return uint64(v), size
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(b)
	}
	return 0, protowire.ConsumeFieldValue(0, wire, b)
}

func wireError(code int) error {
	if errors.Is(protowire.ParseError(code), io.ErrUnexpectedEOF) {
		return typed.ErrShort
	}
	return errors.New("a tag or number is malformed")
}

func (d *decoder) bytes(p piece) []byte { return d.message[p.start:p.end] }
