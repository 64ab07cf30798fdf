package transform

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"time"

	"kpipe/internal/column"
	"kpipe/internal/format"
	"kpipe/internal/stream"
)

// A cell is one column of an output row.
type cell struct {
	name, value []byte
	typed       bool // base64 forms in the value are bytes
}

var null = []byte("null")

// evaluate returns a column's value, of its type.
func (w *worker) evaluate(s *selection) (value []byte, typed bool, err error) {
	if value, typed, err = w.scope.Lookup(s.Source); err != nil {
		return nil, false, err
	}
	if value == nil && s.readTime {
		value = w.arena.Keep(strconv.AppendInt(w.arena.Tail(), time.Now().UnixMilli(), 10))
	}
	if value != nil {
		s.found.Note()
	} else if value = null; !w.tombstone {
		s.sought.Note()
	}
	if s.Type.Kind == column.Any && !s.Type.NotNull {
		return value, typed, nil
	}
	var grown []byte
	if s.millis && value[0]-'0' < 10 {
		grown, err = s.Type.AppendEpoch(w.arena.Tail(), value)
	} else if !s.rawBytes || stream.IsNull(value) {
		grown, err = s.Type.Append(w.arena.Tail(), value)
	} else if value, err = w.arena.Bytes(value); err == nil {
		grown = stream.AppendBase64(w.arena.Tail(), value)
	}
	if err != nil {
		return nil, false, fmt.Errorf("column %s: %w", s.Name, err)
	}
	return w.arena.Keep(grown), true, nil
}

// selectCells evaluates columns into w.cells, and w.op. With none it takes the row's own: the fields
// of its value, or the value itself if that has none.
func (w *worker) selectCells(columns []*selection) error {
	w.cells = w.cells[:0]
	if len(columns) == 0 {
		if w.selectFields(nil) != nil {
			value, err := w.scope.Get(wholeValue)
			w.cells = append(w.cells, cell{name: []byte(stream.Value.String()), value: value})
			return err
		}
	}
	for _, s := range columns {
		if s.Source == nil {
			if err := w.selectFields(columns); err != nil {
				return err
			}
			continue
		}
		value, typed, err := w.evaluate(s)
		if err != nil {
			return err
		}
		if s.isOp && (w.op != nil || !stream.IsNull(value)) {
			if err := w.setOp(value); err != nil {
				return err
			}
			continue
		}
		w.cells = append(w.cells, cell{s.name, value, typed})
	}
	return nil
}

var (
	wholeKey, _   = column.ParseSource("__key__")
	wholeValue, _ = column.ParseSource("__value__")
)

// selectFields adds the cells of *, but for those that a named column replaces.
func (w *worker) selectFields(named []*selection) error {
	fields, err := w.scope.Fields()
	if named == nil && w.jq == nil && w.decodedValue == nil && w.row.Get(stream.Value) == nil {
		fields = w.row.Members // with no column a flat row keeps its shape, so a table refuses a repeated name
	}
	for _, m := range fields {
		if stream.Reserved(m.Name) { // only a flat row's own members can be
			if a, isAttribute := stream.AttributeNamed(m.Name); !isAttribute {
				m.Name = append([]byte("_"), m.Name...)
			} else if w.keep || a == stream.Op {
				continue
			} else if a == stream.Key && w.decodedKey != nil {
				m.Value, _ = w.scope.Get(wholeKey)
			}
		}
		if len(named) > 1 && slices.ContainsFunc(named, func(s *selection) bool { return s.Source != nil && s.Name == string(m.Name) }) {
			continue
		}
		w.cells = append(w.cells, cell{name: m.Name, value: m.Value, typed: w.keep && (stream.IsBase64(m.Value) || w.scope.Typed(m.Name))})
	}
	return err
}

// setOp lets a column named __op__ make a plain row a change, but never alter a change.
func (w *worker) setOp(value []byte) error {
	switch {
	case stream.IsNull(value) || bytes.Equal(value, w.op):
	case w.op != nil:
		return fmt.Errorf("the row's __op__ is %s, and a column cannot make it %.20s", w.op, value)
	case !isOp(value):
		return fmt.Errorf("__op__ is one of +I, -U, +U and -D, not %.20s", value)
	default:
		w.op = value
	}
	return nil
}

func isOp(value []byte) bool {
	switch string(value) {
	case format.OpInsert, format.OpUpdateBefore, format.OpUpdateAfter, format.OpDelete:
		return true
	}
	return false
}

// appendRow appends the row as NDJSON, without the newline.
func (w *worker) appendRow(dst []byte) ([]byte, error) {
	switch flat := w.row.Get(stream.Value) == nil; {
	case w.direct:
		return w.appendColumns(w.open(dst))
	case len(w.columns) > 0:
	case w.decodedKey == nil && w.decodedValue == nil:
		return append(dst, w.row.Text...), nil
	case !flat || w.decodedValue == nil:
		return w.appendRecord(dst, nil), nil
	}
	if w.keep && w.tombstone { // a value would bring the key back to life
		return w.appendRecord(dst, nil), nil
	}
	if err := w.selectCells(w.columns); err != nil {
		return dst, err
	}
	if !w.keep {
		return append(appendCells(w.open(dst), w.cells), '}'), nil
	}
	return w.appendRecord(dst, w.arena.Keep(append(appendCells(append(w.arena.Tail(), '{'), w.cells), '}'))), nil
}

// appendColumns ends a flat row with columns that need no gathering first.
func (w *worker) appendColumns(dst []byte) ([]byte, error) {
	for _, s := range w.columns {
		value, _, err := w.evaluate(s)
		if err != nil {
			return dst, err
		}
		dst = append(append(column.Comma(dst), s.quoted...), value...)
	}
	return append(dst, '}'), nil
}

// open starts a row.
func (w *worker) open(dst []byte) []byte {
	if w.op == nil {
		return append(dst, '{')
	}
	return append(append(dst, `{"__op__":`...), w.op...)
}

func appendCells(dst []byte, cells []cell) []byte {
	for i := range cells {
		dst = append(column.AppendName(dst, cells[i].name), cells[i].value...)
	}
	return dst
}

// appendRecord appends the row with its decoded key, and as its value the projected one, or else
// the decoded one.
func (w *worker) appendRecord(dst, projected []byte) []byte {
	value := projected
	if value == nil && w.decodedValue != nil {
		value, _ = w.scope.Get(wholeValue)
	}
	dst = w.open(dst)
	for _, m := range w.row.Members {
		a, isAttribute := stream.AttributeNamed(m.Name)
		switch {
		case !isAttribute && projected != nil:
			continue
		case !isAttribute:
		case a == stream.Op, value != nil && (a == stream.Value || a == stream.ByteColumns):
			continue
		case a == stream.Key && w.decodedKey != nil:
			m.Value, _ = w.scope.Get(wholeKey)
		}
		dst = append(column.AppendName(dst, m.Name), m.Value...)
	}
	if value != nil {
		dst = append(append(column.Comma(w.appendByteColumns(dst, value, projected != nil)), `"__value__":`...), value...)
	}
	return append(dst, '}')
}

// appendByteColumns lists the value's columns that hold bytes. The next stage could not otherwise
// tell them from payload that only looks like the base64 form.
func (w *worker) appendByteColumns(dst, value []byte, projected bool) []byte {
	form := []byte(`{"__base64__":`)
	if value[0] != '{' || !bytes.Contains(value[1:], form) {
		return dst
	}
	if !projected {
		members, _ := stream.Members(nil, value)
		w.cells = w.cells[:0]
		for _, m := range members {
			w.cells = append(w.cells, cell{name: m.Name, value: m.Value, typed: w.value.typed})
		}
	}
	list := []byte("[")
	for _, c := range w.cells {
		if c.typed && bytes.Contains(c.value, form) {
			list = stream.AppendString(column.Comma(list), c.name)
		}
	}
	if len(list) == 1 {
		return dst
	}
	return append(append(column.AppendName(dst, []byte(stream.ByteColumns.String())), list...), ']')
}
