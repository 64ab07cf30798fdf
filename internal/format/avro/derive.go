package avro

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"kpipe/internal/format/typed"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// derivedName is DataStage's name for the record. A subject's versions must agree on it, so a job
// that moves here can go on with its subject.
const derivedName = "KafkaConnectorSchema"

// A Shape is the type of the rows seen so far, from which a schema is derived. It only grows, in
// ways that let each schema read the data of those before it. Its methods leave it unchanged.
type Shape struct {
	scalar   string // a schema's JSON; empty for the kinds below, and while only null has been seen
	kind     kind   // kindRecord, kindArray or kindMap
	item     *Shape
	names    []string
	fields   []Shape
	declared bool
}

// Continue returns the shape of a schema that was derived, and false for any other.
func Continue(s *Schema) (Shape, bool) {
	if s.root.name != derivedName || s.root.kind != kindRecord {
		return Shape{}, false
	}
	return shapeOf(gjson.Parse(s.text), derivedName)
}

func shapeOf(t gjson.Result, name string) (s Shape, ok bool) {
	if branches := t.Array(); t.IsArray() {
		if len(branches) != 2 || branches[0].Str != "null" {
			return s, false
		}
		t = branches[1]
	}
	typeName := t.Str + t.Get("type").Str
	switch known := slices.Index(kindNames[:], typeName); typeName {
	case "record":
		s.kind, ok = kindRecord, t.Get("name").Str == name
		for _, f := range t.Get("fields").Array() {
			inner, innerOK := shapeOf(f.Get("type"), nestedName(name, f.Get("name").Str))
			// Somebody chose such a default or alias, and a wider version would drop it.
			authored := f.Get("default").Type != gjson.Null || f.Get("aliases").Exists()
			s.names, s.fields, ok = append(s.names, f.Get("name").Str), append(s.fields, inner), ok && innerOK && !authored
		}
		return s, ok
	case "array", "map":
		item, ok := shapeOf(t.Get("[items,values].0"), name)
		return Shape{kind: kind(known), item: &item}, ok
	case "null":
		return s, true
	default:
		return Shape{scalar: t.Raw}, known > 0 && known <= int(kindBytes)
	}
}

// Declare gives fields their types. Those of type Any are left to their values.
func (s Shape) Declare(fields []value.Field) (Shape, error) {
	s.kind, s.scalar, s.names, s.fields = kindRecord, "", slices.Clone(s.names), slices.Clone(s.fields)
	for _, f := range fields {
		inner, err := s.field(f.Name)
		if err == nil {
			*inner, err = inner.declare(f.Type)
		}
		if err != nil {
			return s, typed.In(f.Name, err)
		}
	}
	return s, nil
}

func (s Shape) declare(t value.Type) (Shape, error) {
	logical := func(base, name string) string { return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name) }
	var scalar string
	switch t.Kind {
	case value.Any, value.Null:
		return s, nil
	case value.Row:
		return s.Declare(t.Fields)
	case value.Array, value.Map:
		item, err := s.items().declare(*t.Elem)
		if t.Kind == value.Map {
			return Shape{kind: kindMap, item: &item}, err
		}
		return Shape{kind: kindArray, item: &item}, err
	case value.TinyInt, value.SmallInt, value.Int:
		scalar = `"int"`
	case value.BigInt:
		scalar = `"long"`
	case value.Decimal:
		if t.Precision == 0 {
			return s, errors.New("an Avro decimal needs a precision and scale, as in decimal(10,2)")
		}
		scalar = fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, t.Precision, t.Scale)
	case value.Date:
		scalar = logical("int", "date")
	case value.Time:
		scalar = logical("long", "time-micros")
	case value.Timestamp:
		scalar = logical("long", "local-timestamp-micros")
	case value.TimestampTZ:
		scalar = logical("long", "timestamp-micros")
	default: // string, bytes, boolean, float and double have the same names
		scalar = quote(t.Kind.String())
	}
	return Shape{scalar: scalar, declared: true}, nil
}

func (s Shape) items() Shape {
	if s.item == nil {
		return Shape{}
	}
	return *s.item
}

// field finds or adds a field, in slices that s must own.
func (s *Shape) field(name string) (*Shape, error) {
	const first, digits = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_", "0123456789"
	const maxFields = 10_000
	if i := slices.Index(s.names, name); i >= 0 {
		return &s.fields[i], nil
	}
	if name == "" || !strings.Contains(first, name[:1]) || strings.Trim(name, first+digits) != "" {
		return nil, errors.New("an Avro name has only letters, digits and _, and no digit first; rename it with kproj, or declare a map")
	}
	if len(s.names) == maxFields {
		return nil, fmt.Errorf("a derived record has at most %d fields", maxFields)
	}
	s.names, s.fields = append(s.names, name), append(s.fields, Shape{})
	return &s.fields[len(s.fields)-1], nil
}

// Widen returns a shape that has room for validated JSON too. Where types conflict it keeps the
// old one, and leaves the encoder to refuse the value.
func (s Shape) Widen(raw []byte) (Shape, error) { return s.widen(raw, 0) }

func (s Shape) widen(raw []byte, depth int) (_ Shape, err error) {
	const maxDepth = 32
	switch unset := s.scalar == "" && s.kind == kindNull; {
	case stream.IsNull(raw) || s.declared:
	case depth > maxDepth:
		return s, fmt.Errorf("a derived schema is nested at most %d deep", maxDepth)
	case raw[0] == '[' && (unset || s.kind == kindArray):
		elements, _ := stream.Elements(nil, raw)
		item := s.items()
		for i, element := range elements {
			if item, err = item.widen(element, depth+1); err != nil {
				return s, typed.At(i, err)
			}
		}
		s.kind, s.item = kindArray, &item
	case raw[0] == '{' && !stream.IsBase64(raw) && (unset || s.kind == kindRecord || s.kind == kindMap):
		return s.widenObject(raw, depth)
	case unset:
		s.scalar = scalarOf(raw)
	case s.scalar == `"int"` || s.scalar == `"long"`:
		s.scalar = promote(s.scalar, raw)
	}
	return s, nil
}

func (s Shape) widenObject(raw []byte, depth int) (_ Shape, err error) {
	if s.kind == kindMap {
		s.item = new(s.items())
	} else {
		s.kind, s.names, s.fields = kindRecord, slices.Clone(s.names), slices.Clone(s.fields)
	}
	members, _ := stream.Members(nil, raw)
	for _, m := range stream.Distinct(members) {
		inner := s.item
		if s.kind == kindRecord {
			inner, err = s.field(string(m.Name))
		}
		if err == nil {
			*inner, err = inner.widen(m.Value, depth+1)
		}
		if err != nil {
			return s, typed.In(string(m.Name), err)
		}
	}
	return s, nil
}

// promote widens an int or a long as far as a value needs, in the ways that Avro's readers follow.
func promote(integer string, raw []byte) string {
	switch n, err := typed.Int(raw, 64); {
	case err != nil && scalarOf(raw) == `"double"`:
		return `"double"`
	case err == nil && n != int64(int32(n)):
		return `"long"`
	}
	return integer
}

func scalarOf(raw []byte) string {
	switch {
	case raw[0] == '"' || raw[0] == '[':
		return `"string"`
	case raw[0] == '{':
		return `"bytes"`
	case raw[0] == 't' || raw[0] == 'f':
		return `"boolean"`
	case strings.ContainsAny(string(raw), ".eE"):
		return `"double"`
	}
	return `"long"`
}

// String derives a schema in which every field and item may be null.
func (s Shape) String() string { return s.render(derivedName) }

// nestedName names a record by its path, which is unique and stays so as the shape grows. The
// suffix keeps a field called long from naming a type so.
func nestedName(outer, field string) string { return outer + "." + field + "_record" }

func (s Shape) render(name string) string {
	switch s.kind {
	case kindArray:
		return `{"type":"array","items":` + s.item.nullable(name) + `}`
	case kindMap:
		return `{"type":"map","values":` + s.item.nullable(name) + `}`
	case kindRecord:
		fields := make([]string, len(s.fields))
		for i, f := range s.fields {
			fields[i] = fmt.Sprintf(`{"name":%s,"type":%s,"default":null}`, quote(s.names[i]), f.nullable(nestedName(name, s.names[i])))
		}
		return fmt.Sprintf(`{"type":"record","name":%s,"fields":[%s]}`, quote(name), strings.Join(fields, ","))
	}
	return cmp.Or(s.scalar, `"null"`)
}

func (s Shape) nullable(name string) string {
	if text := s.render(name); text != `"null"` {
		return `["null",` + text + `]`
	}
	return `"null"`
}
