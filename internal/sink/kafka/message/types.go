package message

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"kpipe/internal/stream"
	"kpipe/internal/value"
)

var errNotUTF8 = errors.New("it is not UTF-8")

// A Serializer is the type of a key or value, as Java's client has them. The zero one leaves bytes as they are.
type Serializer struct {
	name   string
	kind   value.Kind
	length int // of a string; 0 is no limit
}

// ParseSerializer reads the name of one of Java's serializers, or of a type that stands for one.
func ParseSerializer(text string) (Serializer, error) {
	name := strings.ToLower(text)
	switch name {
	case "":
		return Serializer{}, nil
	case "bytearray":
		return Serializer{name: name, kind: value.Bytes}, nil
	}
	t, err := value.ParseType(text)
	s := Serializer{name: name, kind: t.Kind, length: t.Length}
	switch {
	case err == nil && t.ReadsTime():
		return s, fmt.Errorf("%s is a column's type, which --fields declares; then write the column as string or long", text)
	case err != nil, t.NotNull, !s.IsNumber() && t.Kind != value.String && t.Kind != value.Bytes:
		return s, fmt.Errorf("it is string, bytearray, short, integer, long, float or double, not %q", text)
	}
	return s, nil
}

func (s Serializer) String() string { return s.name }

// IsSet reports whether a type was chosen.
func (s Serializer) IsSet() bool { return s.kind != value.Any }

// IsNumber reports whether the type is a number in binary.
func (s Serializer) IsNumber() bool { return s.bits() > 0 }

func (s Serializer) bits() int {
	switch s.kind {
	case value.SmallInt:
		return 16
	case value.Int, value.Float:
		return 32
	case value.BigInt, value.Double:
		return 64
	}
	return 0
}

// serialize turns text into a key or value of the type. Null stays null.
func (s Serializer) serialize(arena *stream.Arena, text []byte) ([]byte, error) {
	if !s.IsSet() || s.kind == value.Bytes || text == nil {
		return text, nil
	}
	var err error
	switch {
	case s.IsNumber():
		var number []byte
		if number, err = s.appendNumber(arena.Tail(), text); err == nil {
			return arena.Keep(number), nil
		}
	case utf8.Valid(text):
		err = value.CheckLength(text, s.length)
	default:
		err = errNotUTF8
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write %.60q as %s: %w", text, s, err)
	}
	return text, nil
}

func (s Serializer) appendNumber(dst, text []byte) ([]byte, error) {
	if s.kind.IsInteger() {
		n, err := value.ParseInt(text, s.bits())
		var all [8]byte
		binary.BigEndian.PutUint64(all[:], uint64(n))
		return append(dst, all[8-s.bits()/8:]...), err
	}
	f, err := value.ParseFloat(text, s.bits())
	if s.kind == value.Float {
		return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(f))), err
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(f)), err
}

// A jsonType is one of DataWorks's types for a column of a JSON message.
type jsonType string

const (
	jsonUndeclared jsonType = ""
	jsonString     jsonType = "JSON_STRING"
	jsonNumber     jsonType = "JSON_NUMBER"
	jsonBool       jsonType = "JSON_BOOL"
	jsonArray      jsonType = "JSON_ARRAY"
	jsonMap        jsonType = "JSON_MAP"
	jsonBase64     jsonType = "JSON_BASE64"
	jsonHex        jsonType = "JSON_HEX"
)

// JSONTypes names DataWorks's types.
const JSONTypes = "JSON_STRING, JSON_NUMBER, JSON_BOOL, JSON_ARRAY, JSON_MAP, JSON_BASE64 or JSON_HEX"

var jsonTypes = []jsonType{jsonUndeclared, jsonString, jsonNumber, jsonBool, jsonArray, jsonMap, jsonBase64, jsonHex}

func (t jsonType) append(dst, text []byte) ([]byte, error) {
	switch t {
	case jsonNumber:
		return value.AppendNumber(dst, text)
	case jsonBool:
		b, err := value.ParseBool(text)
		return strconv.AppendBool(dst, b), err
	case jsonArray, jsonMap:
		nested, err := stream.CleanJSON(text)
		if err == nil && (t == jsonArray && nested[0] != '[' || t == jsonMap && nested[0] != '{') {
			err = errors.New("it is JSON of another kind")
		}
		return append(dst, nested...), err
	case jsonBase64:
		return value.AppendQuotedBase64(dst, text), nil
	case jsonHex:
		return append(hex.AppendEncode(append(dst, '"'), text), '"'), nil
	}
	if !utf8.Valid(text) {
		return dst, fmt.Errorf("%w; %s or %s would keep its bytes", errNotUTF8, jsonBase64, jsonHex)
	}
	return stream.AppendString(dst, text), nil
}

// A JSONColumn names the next column of a JSON value, and may give it one of two kinds of type.
type JSONColumn struct {
	name []byte
	as   jsonType
	typ  value.Type
}

// ParseJSONColumns reads a NAME[:TYPE] for each column.
func ParseJSONColumns(texts []string) (columns []JSONColumn, err error) {
	for _, text := range texts {
		c, err := parseJSONColumn(text)
		switch {
		case err != nil:
			return nil, err
		case len(c.name) == 0 || !utf8.Valid(c.name):
			return nil, fmt.Errorf("%q needs a name, in UTF-8", text)
		case slices.ContainsFunc(columns, func(earlier JSONColumn) bool { return string(earlier.name) == string(c.name) }):
			return nil, fmt.Errorf("%s is given twice", c.name)
		}
		columns = append(columns, c)
	}
	return columns, nil
}

// parseJSONColumn ends the name at the first colon that a type follows, since both may hold colons.
func parseJSONColumn(text string) (JSONColumn, error) {
	var firstErr error
	for i := range len(text) {
		if text[i] != ':' {
			continue
		}
		name, as := []byte(text[:i]), jsonType(strings.ToUpper(text[i+1:]))
		if slices.Contains(jsonTypes, as) {
			return JSONColumn{name: name, as: as}, nil
		}
		t, err := value.ParseType(text[i+1:])
		if err == nil {
			return JSONColumn{name: name, typ: t}, nil
		}
		if firstErr == nil {
			firstErr = fmt.Errorf("the type of %s is %s, or one of kproj's (%w); a name that holds a colon needs one more at its end", name, JSONTypes, err)
		}
	}
	return JSONColumn{name: []byte(text)}, firstErr
}
