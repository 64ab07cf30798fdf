package cdc

import (
	"cmp"
	"strings"
	"time"

	"kpipe/internal/column"
	"kpipe/internal/format"
)

// NewOGGDecoder returns the decoder of OGG's JSON.
func NewOGGDecoder(o *format.DecodeOptions) (format.Decoder, error) { return newDecoder(o, readOGG) }

func readOGG(m object, e *event) error {
	e.table = m.text("table")
	if dot := strings.LastIndexByte(e.table, '.'); dot >= 0 {
		e.database, e.table = e.table[:dot], e.table[dot+1:]
	}
	if when, err := column.ParseTimestamp([]byte(m.text("op_ts")), time.UTC); err == nil {
		e.millis = when.UnixMilli()
	}
	switch kind := m.text("op_type"); kind {
	case "I":
		return e.add(format.OpInsert, m.object("after"), "after")
	case "U":
		return cmp.Or(e.add(format.OpUpdateBefore, m.object("before"), "before"), e.add(format.OpUpdateAfter, m.object("after"), "after"))
	case "D":
		return e.add(format.OpDelete, m.object("before"), "before")
	case "T":
		e.truncate()
		return nil
	default:
		return unknownKind("op_type", kind)
	}
}
