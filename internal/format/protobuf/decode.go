package protobuf

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"kpipe/internal/column"
	"kpipe/internal/format/typed"
	"kpipe/internal/stream"
)

// A decoder walks one message. Its first fault sticks.
type decoder struct {
	message []byte
	err     error
	unknown bool
	limit   int // of the output's length
	depth   int

	pieces  []piece // 0 is none
	chains  []chain
	entries []typed.Entry
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// Decode appends a message as one JSON value, and reports whether it skipped fields that the type lacks.
func (m *Message) Decode(dst, message []byte) (out []byte, unknown bool, err error) {
	if len(message) > stream.MaxLine {
		return dst, false, typed.ErrLarge
	}
	d := decoders.Get().(*decoder)
	d.message, d.err, d.unknown, d.limit = message, nil, false, len(dst)+typed.OutputLimit(len(message))
	d.pieces = append(d.pieces[:0], piece{}, piece{end: int32(len(message))})
	if out = d.nested(dst, m, 1, false); d.failed(out) {
		out, err = dst, fmt.Errorf("invalid Protobuf %s: %w", m.name, d.err)
	}
	unknown, d.message, d.entries = d.unknown, nil, d.entries[:0]
	decoders.Put(d)
	return out, unknown, err
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) failed(dst []byte) bool {
	if len(dst) > d.limit {
		d.fail(typed.ErrLarge)
	}
	return d.err != nil
}

// nested decodes the message in a piece, merged with the pieces after it if merge is set.
func (d *decoder) nested(dst []byte, m *Message, at int32, merge bool) []byte {
	if d.depth >= typed.MaxDepth {
		d.fail(typed.ErrDeep)
		return dst
	}
	pieceCount, chainCount := len(d.pieces), len(d.chains)
	d.depth++
	switch chains := d.scan(m, at, merge); {
	case d.err != nil:
	case m.form == formObject:
		dst = d.object(dst, m, chains)
	default:
		dst = d.wellKnown(dst, m, chains)
	}
	d.depth--
	d.pieces, d.chains = d.pieces[:pieceCount], d.chains[:chainCount]
	return dst
}

func (d *decoder) object(dst []byte, m *Message, chains []chain) []byte {
	start := len(dst)
	dst = append(dst, '{')
	for i := range m.fields {
		f := &m.fields[i]
		if dst = append(d.field(append(dst, f.prefix...), f, chains[i]), ','); d.failed(dst) {
			d.err = typed.In(f.name, d.err)
			return dst
		}
	}
	return typed.CloseObject(dst, start)
}

func (d *decoder) field(dst []byte, f *field, c chain) []byte {
	switch {
	case c.first == 0:
		if f.required {
			d.fail(typed.ErrMissing)
		}
		return append(dst, f.absent...)
	case f.list:
		return d.list(dst, f, c.first)
	case f.isMap:
		return d.entriesOf(dst, f.message, c.first)
	case f.message != nil:
		return d.nested(dst, f.message, c.first, true)
	}
	return d.scalar(dst, f, d.pieces[c.last])
}

func (d *decoder) list(dst []byte, f *field, at int32) []byte {
	dst = append(dst, '[')
	for index := 0; at != 0; at, index = d.pieces[at].next, index+1 {
		switch p := d.pieces[at]; {
		case f.message != nil:
			dst = append(d.nested(dst, f.message, at, false), ',')
		case p.delimited && f.wire != protowire.BytesType:
			if dst = d.packed(dst, f, d.bytes(p)); d.err != nil {
				return dst
			}
		default:
			dst = append(d.scalar(dst, f, p), ',')
		}
		if d.failed(dst) {
			d.err = typed.At(index, d.err)
			return dst
		}
	}
	return typed.Close(dst, ']')
}

func (d *decoder) packed(dst []byte, f *field, b []byte) []byte {
	for len(b) > 0 && !d.failed(dst) {
		bits, size := consumeNumber(b, f.wire)
		if size < 0 {
			d.fail(wireError(size))
			break
		}
		dst, b = append(d.scalar(dst, f, piece{bits: bits}), ','), b[size:]
	}
	return dst
}

func (d *decoder) entriesOf(dst []byte, m *Message, at int32) []byte {
	start, first, pieceCount, chainCount := len(dst), len(d.entries), len(d.pieces), len(d.chains)
	key, value := &m.fields[0], &m.fields[1]
	for dst = append(dst, '{'); at != 0 && d.err == nil; at = d.pieces[at].next {
		chains := d.scan(m, at, false)
		entry := typed.Entry{Start: len(dst)}
		if dst = d.field(dst, key, chains[0]); key.kind != protoreflect.StringKind {
			dst = append(slices.Insert(dst, entry.Start, '"'), '"')
		} else if d.err == nil && dst[entry.Start] != '"' {
			d.fail(typed.ErrUTF8)
		}
		dst = append(dst, ':')
		if entry.KeyEnd = len(dst); value.message != nil { // an absent one is empty
			dst = d.nested(dst, value.message, chains[1].first, true)
		} else {
			dst = d.field(dst, value, chains[1])
		}
		if dst = append(dst, ','); d.failed(dst) {
			d.err = typed.At(len(d.entries)-first, d.err)
		}
		entry.End = len(dst)
		d.entries, d.pieces, d.chains = append(d.entries, entry), d.pieces[:pieceCount], d.chains[:chainCount]
	}
	if d.err == nil {
		dst = typed.CloseMap(dst, start, d.entries[first:])
	}
	d.entries = d.entries[:first]
	return dst
}

// narrow refuses a number that other readers would cut to 32 bits.
func (d *decoder) narrow(bits uint64, signed bool) uint32 {
	if bits > math.MaxUint32 && (!signed || int64(bits) != int64(int32(bits))) {
		d.fail(fmt.Errorf("%d does not fit in 32 bits", int64(bits)))
	}
	return uint32(bits)
}

func (d *decoder) scalar(dst []byte, f *field, p piece) []byte {
	switch f.kind {
	case protoreflect.StringKind:
		text := d.bytes(p)
		if utf8.Valid(text) {
			return stream.AppendString(dst, text)
		}
		if !f.anyBytes {
			d.fail(typed.ErrUTF8)
		}
		return stream.AppendBase64(dst, text)
	case protoreflect.BytesKind:
		return stream.AppendBase64(dst, d.bytes(p))
	case protoreflect.BoolKind:
		return strconv.AppendBool(dst, p.bits != 0)
	case protoreflect.EnumKind:
		number := int32(d.narrow(p.bits, true))
		if symbol, ok := f.symbols[number]; ok {
			return append(dst, symbol...)
		}
		return strconv.AppendInt(dst, int64(number), 10)
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return strconv.AppendInt(dst, int64(int32(d.narrow(p.bits, true))), 10)
	case protoreflect.Sint32Kind:
		return strconv.AppendInt(dst, protowire.DecodeZigZag(uint64(d.narrow(p.bits, false))), 10)
	case protoreflect.Uint32Kind:
		return strconv.AppendUint(dst, uint64(d.narrow(p.bits, false)), 10)
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		return strconv.AppendInt(dst, int64(p.bits), 10)
	case protoreflect.Sint64Kind:
		return strconv.AppendInt(dst, protowire.DecodeZigZag(p.bits), 10)
	case protoreflect.FloatKind:
		return column.AppendFloat(dst, float64(math.Float32frombits(uint32(p.bits))), 32)
	case protoreflect.DoubleKind:
		return column.AppendFloat(dst, math.Float64frombits(p.bits), 64)
	}
	return strconv.AppendUint(dst, p.bits, 10)
}
