package cdc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kpipe/internal/format"
	"kpipe/internal/format/typed"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// readMongoDB reads an event of Debezium's MongoDB connector, whose documents are strings of extended JSON.
// A document's _id never changes, so an update needs no old image.
func readMongoDB(m, key object, e *event) error {
	e.primaryKey, e.convert = []string{"_id"}, appendMongoDB
	before, after := m.document("before"), m.document("after")
	var id object
	if text, err := stream.CleanJSON([]byte(key.text("id"))); err == nil {
		id = id.with("_id", text)
	}
	switch kind := m.text("op"); kind {
	case "c", "r":
		return e.add(format.OpInsert, after, "after")
	case "d":
		for _, row := range []object{before, m.document("filter"), id} {
			if row != nil {
				return e.add(format.OpDelete, row, "before")
			}
		}
		return errors.New(`"before" holds no document, and the record's key does not say which one was deleted`)
	case "u":
		after, err := updatedDocument(m, after, id, e)
		return cmp.Or(err, e.addUpdate(before, after, true, ""))
	default:
		return unknownKind("op", kind)
	}
}

// updatedDocument returns the whole document if the event has it, and else what changed. Removed fields are null.
func updatedDocument(m, whole, id object, e *event) (object, error) {
	const advice = "; set capture.mode to change_streams_update_full"
	description := m.object("updateDescription")
	removed, document := description.names("removedFields"), whole
	if whole == nil {
		if description == nil || id == nil {
			return nil, errors.New(`"after" holds no document` + advice)
		}
		e.absent, document = absentIsUnchanged, slices.Concat(id, description.document("updatedFields"))
		truncated, _ := stream.Elements(nil, description.get("truncatedArrays"))
		if len(truncated) > 0 || slices.ContainsFunc(removed, func(name string) bool { return strings.Contains(name, ".") }) ||
			slices.ContainsFunc(document, func(m stream.Member) bool { return bytes.Contains(m.Name, []byte(".")) }) {
			return nil, errors.New("the update changes a part of a field, and does not hold the rest" + advice)
		}
	}
	for _, name := range removed {
		if !strings.Contains(name, ".") && stream.Find(document, name) == nil {
			document = document.with(name, null)
		}
	}
	return document, nil
}

// document returns a member that is a string of a JSON object.
func (o object) document(name string) object {
	text, _ := stream.CleanJSON([]byte(o.text(name)))
	return parseObject(text)
}

func appendMongoDB(dst, _, raw []byte, t *value.Type) ([]byte, error) {
	plain, err := appendPlain(nil, raw, 0)
	if err != nil {
		return dst, err
	}
	return t.Append(dst, plain)
}

// maxDocumentDepth is MongoDB's own limit.
const maxDocumentDepth = 100

// appendPlain appends extended JSON with its ids, numbers, dates and bytes as the line format has them.
func appendPlain(dst, raw []byte, depth int) (_ []byte, err error) {
	switch {
	case raw[0] != '{' && raw[0] != '[' || !bytes.Contains(raw, []byte(`"$`)):
		return format.AppendInert(dst, raw), nil
	case depth > maxDocumentDepth:
		return dst, fmt.Errorf("it is nested more than %d deep", maxDocumentDepth)
	case raw[0] == '[':
		elements, _ := stream.Elements(nil, raw)
		dst = append(dst, '[')
		for i := 0; i < len(elements) && err == nil; i++ {
			dst, err = appendPlain(stream.Comma(dst), elements[i], depth+1)
		}
		return append(dst, ']'), err
	}
	m := parseObject(raw)
	switch number := m.get("$numberInt", "$numberLong", "$numberDouble", "$numberDecimal"); {
	case m.get("$oid") != nil && len(m) == 1:
		return format.AppendInert(dst, m.get("$oid")), nil
	case number != nil && len(m) == 1:
		if plain, err := value.AppendNumber(dst, typed.Bare(number)); err == nil {
			return plain, nil
		}
		return format.AppendInert(dst, number), nil // NaN or an infinity
	case m.get("$date") != nil && len(m) == 1:
		at, err := appendPlain(nil, m.get("$date"), depth+1)
		if err != nil {
			return dst, err
		}
		return instant.Append(dst, at)
	case m.get("$binary") != nil && len(m) <= 2:
		data := m.object("$binary").get("base64")
		if data == nil {
			data = m.get("$binary")
		}
		return (&value.Type{Kind: value.Bytes}).Append(dst, data)
	}
	start := len(dst)
	dst = append(dst, '{')
	for i := 0; i < len(m) && err == nil; i++ {
		dst, err = appendPlain(stream.AppendName(dst, m[i].Name), m[i].Value, depth+1)
	}
	if err != nil {
		return dst, err
	}
	return typed.CloseObject(dst, start), nil
}

var instant = value.Type{Kind: value.TimestampTZ, TimeRule: value.TimeRule{TimeFormat: value.TimeFormat{Unit: value.Millis}}}
