// Package column says what a column is: where its value comes from, which type it has, and how a
// value becomes that type without losing a digit. Values are validated JSON text, and results are
// appended to a slice.
package column

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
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
	Timestamp   // a wall-clock time; one given with a zone is moved to UTC
	TimestampTZ // an instant, written in UTC with a Z
	Array
	Map
	Row
)

var kindNames = [...]string{
	"any", "null", "string", "bytes", "boolean", "tinyint", "smallint", "int", "bigint", "float", "double",
	"decimal", "date", "time", "timestamp", "timestamp_tz", "array", "map", "row",
}

func (k Kind) String() string { return kindNames[k] }

// HasDate reports whether the kind is a Date or one of the timestamps.
func (k Kind) HasDate() bool { return k == Date || k == Timestamp || k == TimestampTZ }

// A Type is a column's type, under SeaTunnel's names. The zero Type is Any.
type Type struct {
	Kind             Kind
	NotNull          bool
	Precision, Scale int     // of a Decimal; precision 0 takes any number as it is
	Key, Elem        *Type   // of a Map; Elem of an Array too
	Fields           []Field // of a Row
}

// A Field is a named part of a message or of a Row.
type Field struct {
	Name string
	Type Type
}

// Limits on a type.
const (
	maxPrecision = 1000
	maxTypeDepth = 32
)

// String spells the type as ParseType reads it.
func (t Type) String() string {
	text := t.Kind.String()
	switch {
	case t.Kind == Decimal && t.Precision > 0:
		text += fmt.Sprintf("(%d,%d)", t.Precision, t.Scale)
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

// FormatFields spells fields as ParseFields reads them.
func FormatFields(fields []Field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = QuoteName(f.Name) + ":" + f.Type.String()
	}
	return strings.Join(parts, ",")
}

// ParseType reads a type such as int, decimal(10,2), map<string,array<date>> or row<city:string>.
func ParseType(text string) (Type, error) {
	p := typeParser{rest: text}
	t := p.typ(0)
	return t, p.finish()
}

// ParseFields reads a list such as id:int,price:decimal(10,2). A field without a type is Any.
func ParseFields(text string) ([]Field, error) {
	p := typeParser{rest: text}
	fields := p.fields(0)
	return fields, p.finish()
}

// A typeParser keeps its first error, and then sees no more text.
type typeParser struct {
	rest string
	err  error
}

const punctuation = `,:=<>(){}"`

func (p *typeParser) fail(err error) {
	if p.err == nil {
		p.err, p.rest = err, ""
	}
}

func (p *typeParser) expected(what string) {
	if rest := strings.TrimSpace(p.rest); rest != "" {
		p.fail(fmt.Errorf("expected %s at %.30q", what, rest))
	}
	p.fail(fmt.Errorf("expected %s at the end", what))
}

func (p *typeParser) finish() error {
	if strings.TrimSpace(p.rest) != "" {
		p.expected("nothing more")
	}
	return p.err
}

func (p *typeParser) take(token string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), token)
	return found
}

func (p *typeParser) need(token string) {
	if !p.take(token) {
		p.expected(strconv.Quote(token))
	}
}

func (p *typeParser) word() string {
	end := strings.IndexAny(p.rest+",", punctuation)
	word := strings.TrimSpace(p.rest[:end])
	p.rest = p.rest[end:]
	return word
}

// keyword is a word in which case and spaces do not count.
func (p *typeParser) keyword() string {
	return strings.ToLower(strings.Join(strings.Fields(p.word()), ""))
}

func (p *typeParser) fields(depth int) []Field {
	var fields []Field
	for more := true; more; more = p.take(",") {
		f := Field{Name: p.word()}
		if f.Name == "" {
			var ok bool
			if f.Name, p.rest, ok = cutQuoted(p.rest); !ok {
				p.expected("a field's name")
			}
		}
		if !utf8.ValidString(f.Name) {
			p.fail(fmt.Errorf("the name %q is not UTF-8", f.Name))
		}
		if slices.ContainsFunc(fields, func(other Field) bool { return other.Name == f.Name }) {
			p.fail(fmt.Errorf("the field %q is declared twice", f.Name))
		}
		if p.take(":") || p.take("=") || strings.HasPrefix(p.rest, "{") {
			f.Type = p.typ(depth)
		}
		fields = append(fields, f)
	}
	return fields
}

func (p *typeParser) typ(depth int) (t Type) {
	if depth > maxTypeDepth {
		p.fail(fmt.Errorf("a type is nested more than %d deep", maxTypeDepth))
	}
	if p.take("{") {
		t = Type{Kind: Row, Fields: p.fields(depth + 1)}
		p.need("}")
	} else {
		name, notNull := strings.CutSuffix(p.keyword(), "notnull")
		if t = (Type{Kind: p.kind(name), NotNull: notNull}); !notNull || t.Kind >= Array {
			p.parameters(&t, depth+1)
		}
	}
	if after := *p; after.keyword() == "notnull" {
		*p, t.NotNull = after, true
	}
	return t
}

func (p *typeParser) kind(name string) Kind {
	switch name {
	case "":
		p.expected("a type")
		return Any
	case "byte":
		return TinyInt
	case "short":
		return SmallInt
	case "integer":
		return Int
	case "long":
		return BigInt
	case "struct":
		return Row
	}
	i := slices.Index(kindNames[:], name)
	if i < 0 {
		p.fail(fmt.Errorf("unknown type %q; the types are %s", name, strings.Join(kindNames[:], ", ")))
	}
	return Kind(max(i, 0))
}

func (p *typeParser) parameters(t *Type, depth int) {
	if t.Kind == Decimal && p.take("(") {
		precision, precisionErr := strconv.Atoi(p.word())
		p.need(",")
		scale, scaleErr := strconv.Atoi(p.word())
		p.need(")")
		if errors.Join(precisionErr, scaleErr) != nil || precision < 1 || precision > maxPrecision || scale < 0 || scale > precision {
			p.fail(fmt.Errorf("decimal(P,S) needs P from 1 to %d and S from 0 to P", maxPrecision))
		}
		t.Precision, t.Scale = precision, scale
	}
	if t.Kind < Array {
		return
	}
	p.need("<")
	if t.Kind == Map {
		if t.Key = new(p.typ(depth)); t.Key.Kind >= Array || t.Key.Kind == Bytes || t.Key.Kind == Null {
			p.fail(fmt.Errorf("a map's key cannot be of type %s", t.Key.Kind))
		}
		p.need(",")
	}
	if t.Kind == Row {
		t.Fields = p.fields(depth)
	} else {
		t.Elem = new(p.typ(depth))
	}
	p.need(">")
}
