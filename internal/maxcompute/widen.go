package maxcompute

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
)

// Extends reports whether wide is narrow, perhaps with columns or struct
// fields added at the end: the only change that rows already encoded survive.
func Extends(wide, narrow []Field) bool {
	return len(wide) >= len(narrow) && slices.EqualFunc(wide[:len(narrow)], narrow, func(w, n Field) bool {
		return strings.EqualFold(w.Name, n.Name) && extendsType(w.Type, n.Type)
	})
}

func extendsType(w, n *Type) bool {
	if w == nil || n == nil {
		return w == n
	}
	return w.Kind == n.Kind && w.Length == n.Length && w.Precision == n.Precision && w.Scale == n.Scale &&
		extendsType(w.Key, n.Key) && extendsType(w.Elem, n.Elem) && Extends(w.Fields, n.Fields)
}

// widen appends records that were encoded for the columns narrow as the
// columns wide need them, with a NULL for each new struct field. NULLs are not
// summed, so every checksum stays right.
func widen(dst, records []byte, narrow, wide []Field) []byte {
	w := widener{out: dst, in: records}
	for len(w.in) > 0 {
		end := bytes.HasPrefix(w.in, []byte(tagEndRecord))
		if tag := w.varint(); end {
			w.varint()
		} else {
			i := tag>>3 - 1
			w.value(narrow[i].Type, wide[i].Type)
		}
	}
	return w.out
}

type widener struct{ out, in []byte }

func (w *widener) take(n int) { w.out, w.in = append(w.out, w.in[:n]...), w.in[n:] }

func (w *widener) varint() int {
	v, n := binary.Uvarint(w.in)
	w.take(n)
	return int(v)
}

func (w *widener) value(narrow, wide *Type) {
	switch narrow.Kind {
	case Boolean, TinyInt, SmallInt, Int, BigInt, Date, DateTime:
		w.varint()
	case Float:
		w.take(4)
	case Double:
		w.take(8)
	case Decimal, String, Varchar, Char, Binary, JSON:
		w.take(w.varint())
	case Timestamp, TimestampNTZ:
		w.varint()
		w.varint()
	case Array:
		w.array(narrow.Elem, wide.Elem)
	case Map:
		w.array(narrow.Key, wide.Key)
		w.array(narrow.Elem, wide.Elem)
	case Struct:
		for i, f := range wide.Fields {
			if i < len(narrow.Fields) {
				w.item(narrow.Fields[i].Type, f.Type)
			} else {
				w.out = append(w.out, 1)
			}
		}
	}
}

func (w *widener) array(narrow, wide *Type) {
	for range w.varint() {
		w.item(narrow, wide)
	}
}

func (w *widener) item(narrow, wide *Type) {
	if null := w.varint(); null == 0 {
		w.value(narrow, wide)
	}
}
