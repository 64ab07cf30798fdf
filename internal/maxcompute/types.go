package maxcompute

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Kind is a column type without its parameters.
type Kind uint8

// The kinds of MaxCompute's type system 2.0.
const (
	Boolean Kind = iota + 1
	TinyInt
	SmallInt
	Int
	BigInt
	Float
	Double
	Decimal
	String
	Varchar
	Char
	Binary
	JSON
	Date
	DateTime
	Timestamp
	TimestampNTZ
	Array
	Map
	Struct
	// Unsupported is any type whose values the client cannot encode, such as GEOGRAPHY. It can still be NULL.
	Unsupported
)

var kindNames = [...]string{
	Boolean: "BOOLEAN", TinyInt: "TINYINT", SmallInt: "SMALLINT", Int: "INT", BigInt: "BIGINT",
	Float: "FLOAT", Double: "DOUBLE", Decimal: "DECIMAL", String: "STRING", Varchar: "VARCHAR",
	Char: "CHAR", Binary: "BINARY", JSON: "JSON", Date: "DATE", DateTime: "DATETIME",
	Timestamp: "TIMESTAMP", TimestampNTZ: "TIMESTAMP_NTZ", Array: "ARRAY", Map: "MAP", Struct: "STRUCT",
}

// IsInteger reports whether k is one of TINYINT to BIGINT.
func (k Kind) IsInteger() bool { return TinyInt <= k && k <= BigInt }

// IsText reports whether k is STRING, VARCHAR or CHAR.
func (k Kind) IsText() bool { return String <= k && k <= Char }

// IsTime reports whether k is DATE, DATETIME or one of the timestamps.
func (k Kind) IsTime() bool { return Date <= k && k <= TimestampNTZ }

// Type is a column's type. It is not changed once built.
type Type struct {
	Kind             Kind
	Length           int     // of VARCHAR and CHAR, in characters
	Precision, Scale int     // of DECIMAL
	Key              *Type   // of MAP
	Elem             *Type   // ARRAY's elements, MAP's values
	Fields           []Field // of STRUCT
	Text             string  // of Unsupported, as the service wrote it
}

// Field is a table's column or a struct's field.
type Field struct {
	Name    string
	Type    *Type
	NotNull bool
	// Generated is the expression that gives a column its values, such as CurrentTime, or empty.
	Generated string
}

// FieldIndex finds a name as the service does, ignoring case. It returns -1 if there is none.
func FieldIndex(fields []Field, name string) int {
	return slices.IndexFunc(fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
}

// String returns t as DDL.
func (t *Type) String() string {
	if t.Kind == Unsupported {
		return t.Text
	}
	name := kindNames[t.Kind]
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("%s(%d,%d)", name, t.Precision, t.Scale)
	case Varchar, Char:
		return fmt.Sprintf("%s(%d)", name, t.Length)
	case Array:
		return fmt.Sprintf("%s<%s>", name, t.Elem)
	case Map:
		return fmt.Sprintf("%s<%s,%s>", name, t.Key, t.Elem)
	case Struct:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = quoteName(f.Name) + ":" + f.Type.String()
		}
		return name + "<" + strings.Join(fields, ",") + ">"
	}
	return name
}

// parseStoredType reads a type as the service writes it, where a bare DECIMAL is the legacy (54,18).
// The service gains types, so whatever part the client does not know is Unsupported.
func parseStoredType(text string) *Type {
	p := typeParser{rest: text, stored: true}
	t := p.parse(0)
	if strings.TrimSpace(p.rest) != "" {
		return &Type{Kind: Unsupported, Text: text}
	}
	return t
}

// ParseDeclaredType reads a type as DDL has it, where a bare DECIMAL is (38,18).
func ParseDeclaredType(text string) (*Type, error) {
	p := typeParser{rest: text}
	t := p.parse(0)
	if strings.TrimSpace(p.rest) != "" {
		p.fail("the end")
	}
	if p.err != nil {
		return nil, fmt.Errorf("type %.200q: %w", text, p.err)
	}
	return t, nil
}

// typeParser keeps its first error and reads nothing after it.
type typeParser struct {
	rest   string
	stored bool // the text is the service's, not a user's
	err    error
}

const maxTypeDepth = 512

// kindAliases lets the names that other kpipe programs use stand for MaxCompute's.
var kindAliases = map[string]Kind{"BOOL": Boolean, "SHORT": SmallInt, "INTEGER": Int, "LONG": BigInt, "BYTES": Binary}

func (p *typeParser) parse(depth int) *Type {
	if !p.stored || p.err != nil {
		return p.parseKnown(depth)
	}
	whole := p.rest[:typeLength(p.rest)]
	p.rest = p.rest[len(whole):]
	inner := typeParser{rest: whole, stored: true}
	t := inner.parseKnown(depth)
	if inner.err != nil || strings.TrimSpace(inner.rest) != "" {
		return &Type{Kind: Unsupported, Text: strings.TrimSpace(whole)}
	}
	return t
}

// typeLength finds where the type at the start of text ends, by its brackets alone.
func typeLength(text string) int {
	depth, quoted := 0, false
	for i, c := range text {
		switch {
		case c == '`':
			quoted = !quoted
		case quoted:
		case c == '<' || c == '(':
			depth++
		case depth == 0 && (c == '>' || c == ','):
			return i
		case c == '>' || c == ')':
			depth--
		}
	}
	return len(text)
}

func (p *typeParser) parseKnown(depth int) *Type {
	before := p.rest
	name := strings.ToUpper(p.word())
	t := &Type{Kind: kindAliases[name]}
	if i := slices.Index(kindNames[:], name); i > 0 {
		t.Kind = Kind(i)
	}
	if t.Kind == 0 || depth > maxTypeDepth {
		p.rest = before
		p.fail("a type such as BIGINT, STRING, DECIMAL(18,2) or ARRAY<INT>")
		return t
	}
	switch t.Kind {
	case Decimal:
		t.Precision, t.Scale = 38, 18
		widest := 38
		if p.stored {
			t.Precision, widest = 54, 76
		}
		if p.accept("(") {
			t.Precision, t.Scale = p.number("a precision", 1, widest), 0
			if p.accept(",") {
				t.Scale = p.number("a scale", 0, t.Precision)
			}
			p.expect(")")
		}
	case Varchar, Char:
		longest := 65535
		if t.Kind == Char {
			longest = 255
		}
		p.expect("(")
		t.Length = p.number("a length", 1, longest)
		p.expect(")")
	case Array, Map:
		p.expect("<")
		if t.Kind == Map {
			t.Key = p.parse(depth + 1)
			p.expect(",")
		}
		t.Elem = p.parse(depth + 1)
		p.expect(">")
	case Struct:
		p.expect("<")
		for more := true; more; more = p.accept(",") {
			name := p.fieldName()
			p.expect(":")
			t.Fields = append(t.Fields, Field{Name: name, Type: p.parse(depth + 1)})
		}
		p.expect(">")
	}
	return t
}

func (p *typeParser) fieldName() string {
	if !p.accept("`") {
		if end := strings.IndexAny(p.rest, ":<>,"); p.stored && end > 0 { // the service may leave any name bare
			name := strings.TrimSpace(p.rest[:end])
			p.rest = p.rest[end:]
			return name
		}
		return p.word()
	}
	var name string
	for {
		part, rest, closed := strings.Cut(p.rest, "`")
		if !closed {
			p.fail("a closing back-quote")
			return name
		}
		var doubled bool
		if p.rest, doubled = strings.CutPrefix(rest, "`"); !doubled {
			return name + part
		}
		name += part + "`"
	}
}

func (p *typeParser) word() string {
	text := strings.TrimSpace(p.rest)
	p.rest = strings.TrimLeftFunc(text, IsNameRune)
	return text[:len(text)-len(p.rest)]
}

func (p *typeParser) number(what string, lowest, highest int) int {
	before := p.rest
	n, err := strconv.Atoi(p.word())
	if err != nil || n < lowest || n > highest {
		p.rest = before
		p.fail(fmt.Sprintf("%s from %d to %d", what, lowest, highest))
	}
	return n
}

func (p *typeParser) accept(token string) (ok bool) {
	p.rest, ok = strings.CutPrefix(strings.TrimSpace(p.rest), token)
	return ok
}

func (p *typeParser) expect(token string) {
	if !p.accept(token) {
		p.fail(strconv.Quote(token))
	}
}

func (p *typeParser) fail(want string) {
	if p.err == nil {
		p.err = fmt.Errorf("expected %s at %.40q", want, p.rest)
	}
	p.rest = ""
}
