// Package value owns types, numbers, times and bytes, and the only conversions between them, so that
// a value means the same to every program. Values are validated JSON text, and results are appended
// to a slice.
package value

import (
	"fmt"
	"slices"
	"strings"

	"kpipe/internal/stream"
)

// A Kind is a type without its parameters.
type Kind uint8

// The kinds. Any leaves a value as it is.
const (
	Any Kind = iota
	Null
	String
	Bytes
	Boolean
	TinyInt
	SmallInt
	Int
	BigInt
	Float
	Double
	Decimal
	Date
	Time
	Timestamp   // a wall clock
	TimestampTZ // an instant, written in UTC with a Z
	Array
	Map
	Row
)

var kindNames = [...]string{
	"any", "null", "string", "bytes", "boolean", "tinyint", "smallint", "int", "bigint", "float", "double",
	"decimal", "date", "time", "timestamp", "timestamp_tz", "array", "map", "row",
}

// kindAliases are other systems' names for the kinds.
var kindAliases = map[string]Kind{
	"bool": Boolean, "byte": TinyInt, "short": SmallInt, "integer": Int, "long": BigInt, "binary": Bytes,
	"varchar": String, "char": String, "json": Any, "datetime": Timestamp, "timestamp_ntz": Timestamp, "struct": Row,
}

// KindNamed looks up a type's name or alias, in lower case.
func KindNamed(name string) (Kind, bool) {
	if i := slices.Index(kindNames[:], name); i >= 0 {
		return Kind(i), true
	}
	kind, ok := kindAliases[name]
	return kind, ok
}

func (k Kind) String() string { return kindNames[k] }

// IsInteger reports whether the kind is one of TinyInt to BigInt.
func (k Kind) IsInteger() bool { return TinyInt <= k && k <= BigInt }

// HasDate reports whether the kind is a Date or one of the timestamps.
func (k Kind) HasDate() bool { return k == Date || k == Timestamp || k == TimestampTZ }

// A Type is a column's type, under SeaTunnel's names. The zero Type is Any.
type Type struct {
	Kind             Kind
	NotNull          bool
	Precision, Scale int     // of a Decimal; precision 0 takes any number as it is
	Length           int     // of a String, in characters; 0 is no limit
	Key, Elem        *Type   // of a Map; Elem of an Array too
	Fields           []Field // of a Row
	Native           string  // a database's own name for the type, where the other fields do not tell it, such as CHAR or DATETIME
	TimeRule
}

// ReadsTime reports whether the type's input is a date or a timestamp: it is one itself, or it writes
// one as string(PATTERN) or bigint(UNIT).
func (t *Type) ReadsTime() bool { return t.Kind.HasDate() || t.IsDeclared() && t.Kind != Time }

// A Field is a named part of a message or of a Row.
type Field struct {
	Name string
	Type Type
}

// String spells the type as ParseType reads it.
func (t Type) String() string {
	text := t.Kind.String()
	switch {
	case t.Kind == Decimal && t.Precision > 0:
		text += fmt.Sprintf("(%d,%d)", t.Precision, t.Scale)
	case t.Length > 0:
		text = fmt.Sprintf("varchar(%d)", t.Length)
	case t.Pattern != nil:
		text += "(" + t.Pattern.text + ")"
	case t.Unit != 0:
		text += "(" + t.Unit.String() + ")"
	case t.Kind == Array:
		text += fmt.Sprintf("<%s>", t.Elem)
	case t.Kind == Map:
		text += fmt.Sprintf("<%s,%s>", t.Key, t.Elem)
	case t.Kind == Row:
		text += "<" + FormatFields(t.Fields) + ">"
	}
	if t.NotNull {
		text += " not null"
	}
	return text
}

// ResultName spells the type of what Append gives, which has no unit or pattern, and may be null.
func (t Type) ResultName() string {
	switch t.Kind {
	case Any:
		return "json"
	case Array:
		return "array<" + t.Elem.ResultName() + ">"
	case Map:
		return "map<" + t.Key.ResultName() + "," + t.Elem.ResultName() + ">"
	case Row:
		parts := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			parts[i] = QuoteName(f.Name) + ":" + f.Type.ResultName()
		}
		return "row<" + strings.Join(parts, ",") + ">"
	default:
		t.TimeFormat, t.NotNull = TimeFormat{}, false
		return t.String()
	}
}

// FormatFields spells fields as ParseFields reads them.
func FormatFields(fields []Field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = QuoteName(f.Name) + ":" + f.Type.String()
	}
	return strings.Join(parts, ",")
}

// QuoteName spells any name so that it reads back, in a list of fields and before a column's source.
func QuoteName(name string) string {
	const pathSyntax = `*?#@|\![]'`
	if name != "" && name == strings.TrimSpace(name) && name[0] != '`' && !strings.ContainsAny(name, punctuation+pathSyntax) {
		return name
	}
	return string(stream.AppendString(nil, []byte(name)))
}
