package cdc

import (
	"errors"
	"fmt"

	"golang.org/x/text/encoding/charmap"

	"kpipe/internal/format"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// NewCanalDecoder returns the decoder of Canal's JSON.
func NewCanalDecoder(o *format.DecodeOptions) (format.Decoder, error) {
	return newDecoder(o, readCanal)
}

func readCanal(m object, e *event) error {
	e.database, e.table, e.convert = m.text("database"), m.text("table"), convertCanal
	e.setTime(m.get("es"), 0)
	kind, op := m.text("type"), format.OpInsert
	switch {
	case isMarkerKind(kind):
		return format.Heartbeat
	case isDDLKind(kind) || m.text("isDdl") == "true":
		e.isDDL, e.statement = true, m.text("sql")
		return nil
	case kind == "UPDATE":
		op = format.OpUpdateAfter
	case kind == "DELETE":
		op = format.OpDelete
	case kind != "INSERT" && kind != "INIT": // Alibaba's services mark a snapshot's rows INIT
		return unknownKind("type", kind)
	}
	rows, err := stream.Elements(nil, m.get("data"))
	if err != nil {
		return errors.New(`"data" is not a list of rows`)
	}
	old, _ := stream.Elements(nil, m.get("old"))
	if op == format.OpUpdateAfter && m.get("old") != nil && len(old) != len(rows) {
		return fmt.Errorf(`"data" has %d rows, but "old" has %d`, len(rows), len(old))
	}
	for i, text := range rows {
		row := parseObject(text)
		if op == format.OpUpdateAfter {
			before := row
			if old != nil {
				before = row.overlay(parseObject(old[i]))
			}
			e.images = append(e.images, image{format.OpUpdateBefore, before})
		}
		if err := e.add(op, row, "data"); err != nil {
			return err
		}
	}
	return nil
}

// convertCanal knows that Canal spells each byte of a binary column as one character.
func convertCanal(dst, _, raw []byte, t *value.Type) ([]byte, error) {
	if t.Kind != value.Bytes || raw[0] != '"' {
		return format.AppendPayloadAs(t, dst, raw)
	}
	text, err := new(stream.Arena).Text(raw)
	if err == nil {
		text, err = charmap.ISO8859_1.NewEncoder().Bytes(text)
	}
	if err != nil {
		return dst, errors.New("it is not binary data, which Canal writes as ISO-8859-1 text")
	}
	return t.AppendText(dst, text)
}
