package maxcompute

import (
	"cmp"
	"fmt"
	"strings"

	"kpipe/internal/value"
)

// A column's type is a value.Type. JSON is the kind Any, TIMESTAMP is TimestampTZ, and TIMESTAMP_NTZ is
// Timestamp. CHAR and DATETIME differ from VARCHAR and TIMESTAMP by their Native names. A type that the
// client cannot encode, such as GEOGRAPHY, has the kind Null, since only NULL can be written to it.
const (
	nativeChar     = "CHAR"
	nativeDateTime = "DATETIME"
)

// kindNames has the kinds that MaxCompute has a type for.
var kindNames = map[value.Kind]string{
	value.Boolean: "BOOLEAN", value.TinyInt: "TINYINT", value.SmallInt: "SMALLINT", value.Int: "INT", value.BigInt: "BIGINT",
	value.Float: "FLOAT", value.Double: "DOUBLE", value.Decimal: "DECIMAL", value.String: "STRING", value.Bytes: "BINARY",
	value.Any: "JSON", value.Date: "DATE", value.TimestampTZ: "TIMESTAMP", value.Timestamp: "TIMESTAMP_NTZ",
	value.Array: "ARRAY", value.Map: "MAP", value.Row: "STRUCT",
}

// IsDateTime reports whether t is DATETIME, an instant in whole milliseconds.
func IsDateTime(t *value.Type) bool { return t.Native == nativeDateTime }

// TypeText returns t as DDL.
func TypeText(t *value.Type) string {
	name := cmp.Or(t.Native, kindNames[t.Kind])
	switch {
	case t.Kind == value.Decimal:
		return fmt.Sprintf("%s(%d,%d)", name, t.Precision, t.Scale)
	case t.Length > 0:
		return fmt.Sprintf("%s(%d)", cmp.Or(t.Native, "VARCHAR"), t.Length)
	case t.Kind == value.Array:
		return name + "<" + TypeText(t.Elem) + ">"
	case t.Kind == value.Map:
		return name + "<" + TypeText(t.Key) + "," + TypeText(t.Elem) + ">"
	case t.Kind == value.Row:
		return name + "<" + definitions(t.Fields, ":", ",") + ">"
	}
	return name
}

func definitions(fields []value.Field, beforeType, separator string) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = quoteName(f.Name) + beforeType + TypeText(&f.Type)
	}
	return strings.Join(parts, separator)
}

// ParseDeclaredType reads a user's type. It takes the names, units and patterns that all programs
// share, but TIMESTAMP and DATETIME are instants and a bare DECIMAL is (38,18), as in MaxCompute's DDL.
func ParseDeclaredType(text string) (value.Type, error) {
	t, err := parseType(text, false, 0)
	if err != nil {
		return t, fmt.Errorf("type %.200q: %w", text, err)
	}
	return t, nil
}

// parseStoredType reads a type as the service writes it, where a bare DECIMAL is the legacy (54,18).
// The service gains types, so a part that the client does not know is no error.
func parseStoredType(text string, depth int) value.Type {
	t, err := parseType(text, true, depth)
	if err != nil {
		return value.Type{Kind: value.Null, Native: text}
	}
	return t
}

func parseType(text string, stored bool, depth int) (value.Type, error) {
	p := typeParser{value.NewTypeScanner(text), stored}
	t := p.parse(depth)
	if ahead := p; ahead.Until("") != "" {
		p.Expected("the end")
	}
	return t, p.Finish()
}

type typeParser struct {
	value.TypeScanner
	stored bool // the text is the service's, not a user's
}

const maxTypeDepth = 512

func (p *typeParser) parse(depth int) value.Type {
	start := *p
	name := p.Keyword()
	kind, known := value.KindNamed(name)
	if !known || kindNames[kind] == "" || depth > maxTypeDepth {
		*p = start
		p.Expected("a type such as BIGINT, STRING, DECIMAL(18,2) or ARRAY<INT>")
		return value.Type{}
	}
	t := value.Type{Kind: kind}
	switch name {
	case "timestamp":
		t.Kind = value.TimestampTZ
	case "datetime":
		t.Kind, t.Native = value.TimestampTZ, nativeDateTime
	case "char":
		t.Native, t.Length = nativeChar, p.length(255)
	case "varchar":
		t.Length = p.length(65535)
	}
	switch {
	case kind == value.Decimal:
		t.Precision, t.Scale = p.digits()
	case kind == value.Array, kind == value.Map, kind == value.Row:
		p.parts(&t, depth+1)
	case !p.stored && t.Length == 0:
		t.TimeFormat = p.TimeFormat(t.Kind)
	}
	return t
}

func (p *typeParser) length(longest int) int {
	p.Need("(")
	n := p.Int("a length", 1, longest)
	p.Need(")")
	return n
}

func (p *typeParser) digits() (precision, scale int) {
	usual, widest := 38, 38
	if p.stored {
		usual, widest = 54, 76
	}
	if !p.Take("(") {
		return usual, 18
	}
	precision = p.Int("a precision", 1, widest)
	if p.Take(",") {
		scale = p.Int("a scale", 0, precision)
	}
	p.Need(")")
	return precision, scale
}

func (p *typeParser) parts(t *value.Type, depth int) {
	p.Need("<")
	if t.Kind == value.Map {
		t.Key = new(p.part(depth))
		p.Need(",")
	}
	if t.Kind != value.Row {
		t.Elem = new(p.part(depth))
	}
	for more := t.Kind == value.Row; more; more = p.Take(",") {
		name := p.fieldName()
		p.Need(":")
		t.Fields = append(t.Fields, value.Field{Name: name, Type: p.part(depth)})
	}
	p.Need(">")
}

func (p *typeParser) part(depth int) value.Type {
	if p.stored {
		return parseStoredType(p.Skip(), depth)
	}
	return p.parse(depth)
}

func (p *typeParser) fieldName() string {
	if p.stored && !p.Next("`") { // the service may leave any name bare
		return p.Until(":<>,")
	}
	return p.Name()
}
