package mcsink

import (
	"bytes"
	"encoding/binary"

	"kpipe/internal/column"
	mc "kpipe/internal/maxcompute"
	"kpipe/internal/stream"
)

// Most rows are small, have no escapes, and name their fields as the rows
// before them did, in the table's order. Such a row is drafted in one walk over
// its text, with no lists of members and no look-ups. The walk writes only the
// plainest values itself, and it never refuses a row: it gives up, and the
// general way (json.go) starts again and finds the words.

const (
	gaveUp    = 0 // in place of the index after an object or array
	maxWalked = 8 << 10
	// maxPause is the most rows that pass before a walk that keeps giving up is tried again.
	maxPause = 100
)

// A walker is what an encoder keeps for its walks.
type walker struct {
	// The row is copied here, where a short string's worth can be read from any uint16 on.
	text          [1<<16 + mc.Short]byte
	room          mc.Room
	misses, pause int
}

// A step is what a walk needs to know of a node.
type step struct {
	label    label // of the member that last went to it
	head     mc.Head
	shortcut mc.Kind // the node's kind, or 0 if only the general way may write it
}

// draft writes the table's columns, if the row allows a walk.
func (e *encoder) draft(row *stream.Row) (d mc.Draft, ok bool) {
	object := row.Text
	if row.IsRecord() {
		if object = row.Get(stream.Value); len(row.Fields) == 0 || row.Get(stream.Op) != nil {
			return d, false
		}
	}
	w := e.walker
	if w == nil || !e.unescaped || len(object) > maxWalked {
		return d, false
	}
	if w.pause > 0 {
		w.pause--
		return d, false
	}
	copy(w.text[:], object)
	largestCell := e.largestCell
	d, end := e.walk(e.root, w.room.Draft(), 0)
	if end == gaveUp || e.largestCell > e.maxCell {
		e.record.Reset()
		e.largestCell, e.ignored = largestCell, 0
		w.pause, w.misses = min(w.misses, maxPause), w.misses+1
		return d, false
	}
	w.misses = 0
	return d, true
}

// walk writes the object or array at index i of the text, and returns the index
// after it. It is one long loop because a call for each value would cost as much as the value.
func (e *encoder) walk(n *node, start mc.Draft, i uint16) (mc.Draft, uint16) {
	text, d, fields := &e.walker.text, start, n.fields
	if n == e.root {
		fields = fields[:len(e.plan.table.Columns)]
	} else if n.elem != nil {
		d = d.Array()
	}
	i++
	for slot := 0; !d.Full(); slot++ {
		// Find the node and the start of its value.
		for text[i] == ',' || text[i] <= ' ' {
			i++
		}
		f := n.elem
		switch {
		case f != nil && text[i] == ']':
			if !start.SetCount(slot) {
				return d, gaveUp
			}
			return d, i + 1
		case f != nil:
		case slot == len(fields):
			if text[i] != '}' {
				return d, gaveUp
			}
			return d, i + 1
		case fields[slot].label.starts(text[i:]):
			f = fields[slot]
			for i += uint16(len(f.label.text)); text[i] <= ' '; {
				i++
			}
		default:
			var ok bool
			if d, ok = e.handOver(d, n, slot, nil); !ok {
				return d, gaveUp
			}
			continue
		}

		head := d.Start(&f.head)
		next, size := head, 0 // of the value's text, if a shortcut has written it
		switch c := text[i]; f.shortcut {
		case mc.String:
			if c == '"' {
				if next, size = head.BytesBefore((*[mc.Short]byte)(text[i+1:]), '"'); size >= 0 {
					size += len(`""`)
				}
			}
		case mc.Int, mc.BigInt:
			var v int64
			if v, size = leadingInt(text[i:]); f.shortcut == mc.Int && v != int64(int32(v)) {
				size = 0
			}
			next = head.Int(v)
		case mc.Double:
			var v float64
			v, size = leadingDouble(text[i:])
			next = head.Double(v)
		case mc.Boolean:
			if next = head.Bool(c == 't'); c == 't' {
				size = len("true")
			} else if c == 'f' {
				size = len("false")
			}
		case mc.Timestamp, mc.TimestampNTZ:
			if c == '"' {
				next, size = e.draftTimestamp(head, f.shortcut, text[i:])
			}
		case mc.Array, mc.Struct:
			if c == '[' && f.elem != nil || c == '{' && f.elem == nil {
				var end uint16
				if next, end = e.walk(f, head, i); end == gaveUp {
					return d, gaveUp
				}
				size = int(end - i)
			}
		default:
		}

		if size <= 0 {
			var ok bool
			size = stream.SkipValue(text[i:], 0)
			if next, ok = e.handOver(d, n, slot, text[i:][:size]); !ok {
				return d, gaveUp
			}
		} else if cell := next.Len() - head.Len(); cell > e.largestCell && n == e.root {
			if e.largestCell = cell; f.shortcut == mc.String {
				e.largestCell-- // its length does not count
			}
		}
		d, i = next, i+uint16(size)
	}
	return d, gaveUp
}

// handOver has the general way write one part of n: a value, or nil for a member that is not there.
func (e *encoder) handOver(d mc.Draft, n *node, slot int, value []byte) (_ mc.Draft, ok bool) {
	since := e.record.Mark()
	e.cellStart = e.record.Len()
	switch {
	case n.elem != nil:
		ok = e.jsonItem(n.elem, value) == nil
	case n != e.root:
		ok = e.jsonItem(n.fields[slot], value) == nil
	case value == nil:
		ok = e.writeCells(slot, slot+1, nil) == nil
	case n.values[slot] == nil: // or an attribute has taken the column
		n.values[slot] = value
		ok = e.writeCells(slot, slot+1, nil) == nil
		n.values[slot] = nil
	}
	return d.Append(&e.record, since), ok
}

// draftTimestamp writes the string that text starts with. Like the two functions
// after it, it returns the size of the value's text, or 0 to hand the value over.
func (e *encoder) draftTimestamp(d mc.Draft, kind mc.Kind, text []byte) (_ mc.Draft, size int) {
	end := 1 + bytes.IndexByte(text[1:], '"')
	at, err := column.ParseTimestamp(text[1:end], noZone)
	if err == nil {
		at, err = e.storedTime(kind, at)
	}
	if err != nil {
		return d, 0
	}
	return d.Timestamp(at.Unix(), int32(at.Nanosecond())), end + 1
}

// leadingInt reads an integer that has no sign, fraction or exponent.
func leadingInt(text []byte) (v int64, size int) {
	for ; text[size]-'0' < 10; size++ {
		v = v*10 + int64(text[size]-'0')
	}
	if c := text[size]; size > 18 || c == '.' || c|0x20 == 'e' {
		return 0, 0
	}
	return v, size
}

func leadingDouble(text []byte) (v float64, size int) {
	for '-' <= text[size] && text[size] <= '9' {
		size++
	}
	if v, ok := plainDouble(text[:size]); ok && text[size]|0x20 != 'e' {
		return v, size
	}
	return 0, 0
}

// A label is how a member begins: "name":
type label struct {
	text        string
	words, mask [2]uint64 // its first 16 bytes, which can be compared with no call
}

func newLabel(name []byte) label {
	l := label{text: string(append(stream.AppendString(nil, name), ':'))}
	for i := range min(len(l.text), 16) {
		l.words[i/8] |= uint64(l.text[i]) << (i % 8 * 8)
		l.mask[i/8] |= 0xff << (i % 8 * 8)
	}
	return l
}

func (l *label) starts(text []byte) bool {
	if len(l.text) > 16 {
		return len(text) > len(l.text) && string(text[:len(l.text)]) == l.text
	}
	return binary.LittleEndian.Uint64(text[8:])&l.mask[1] == l.words[1] && binary.LittleEndian.Uint64(text)&l.mask[0] == l.words[0]
}
