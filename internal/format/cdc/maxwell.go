package cdc

import "kpipe/internal/format"

// NewMaxwellDecoder returns the decoder of Maxwell's JSON.
func NewMaxwellDecoder(o *format.DecodeOptions) (format.Decoder, error) {
	return newDecoder(o, readMaxwell)
}

func readMaxwell(m object, e *event) error {
	e.database, e.table = m.text("database"), m.text("table")
	e.setTime(m.get("ts"), 3)
	kind, row := m.text("type"), m.object("data")
	switch kind {
	case "insert", "bootstrap-insert":
		return e.add(format.OpInsert, row, "data")
	case "delete":
		return e.add(format.OpDelete, row, "data")
	case "update":
		e.images = append(e.images, image{format.OpUpdateBefore, row.overlay(m.object("old"))})
		return e.add(format.OpUpdateAfter, row, "data")
	case "bootstrap-start", "bootstrap-complete", "heartbeat":
		return format.Heartbeat
	case "database-create", "database-alter", "database-drop", "table-create", "table-alter", "table-drop":
		e.isDDL, e.statement = true, m.text("sql")
		e.setTime(m.get("ts"), 0)
		return nil
	}
	return unknownKind("type", kind)
}
