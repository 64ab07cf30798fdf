package cdc

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"kpipe/internal/format"
	"kpipe/internal/value"
)

// NewOGGDecoder returns the decoder of OGG's JSON.
func NewOGGDecoder(o *format.DecodeOptions) (format.Decoder, error) {
	return newDecoder(o, func(m object, e *event) error { return readOGG(m, e, o.Times.Zone()) })
}

func readOGG(m object, e *event, zone *time.Location) error {
	e.table = m.text("table")
	if dot := strings.LastIndexByte(e.table, '.'); dot >= 0 {
		e.database, e.table = e.table[:dot], e.table[dot+1:]
	}
	if when, err := value.ParseMoment([]byte(m.text("op_ts"))); err == nil {
		at, err := when.Instant(zone)
		if err != nil {
			return fmt.Errorf("op_ts: %w", err)
		}
		e.millis = at.UnixMilli()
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
