package column

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"

	"kpipe/internal/stream"
)

var (
	errNull    = errors.New("it is null or missing, and its type says not null")
	errNotText = errors.New("it is not UTF-8; name its --encoding, or read it as bytes")
)

// Append appends a JSON value converted to the type. A missing value is null.
func (t *Type) Append(dst, value []byte) ([]byte, error) {
	switch {
	case stream.IsNull(value) && t.NotNull:
		return dst, errNull
	case stream.IsNull(value):
		return append(dst, "null"...), nil
	case t.Kind == Any, t.Kind == String && value[0] == '"', t.Kind == Bytes && stream.IsBase64(value):
		return append(dst, value...), nil
	case t.Kind >= Array && (value[0] == '[' || value[0] == '{' && !stream.IsBase64(value)):
		return t.appendNested(dst, value)
	}
	var arena stream.Arena
	text, err := arena.Bytes(value)
	if err != nil {
		return dst, err
	}
	if t.Kind == Bytes { // JSON's custom, and SeaTunnel's
		if text, err = base64.StdEncoding.AppendDecode(nil, text); err != nil || value[0] != '"' {
			return dst, t.refuse(value, errors.New("it is not a string in base64"))
		}
	}
	if isNumber := value[0] != '"' && value[0] != '{'; isNumber && t.Kind.HasDate() {
		if dst, err = appendDated(dst, text, true, t.Kind); err != nil {
			return dst, t.refuse(text, err)
		}
		return dst, nil
	}
	return t.AppendText(dst, text)
}

// AppendEpoch appends epoch milliseconds as a type whose kind HasDate.
func (t *Type) AppendEpoch(dst, number []byte) ([]byte, error) {
	when, err := ParseEpoch(number)
	if err != nil {
		return dst, t.refuse(number, err)
	}
	return AppendTime(dst, when, t.Kind)
}

// AppendText appends plain text, such as a CSV field or a message's key, as JSON of the type.
// Text for a nested type is JSON.
func (t *Type) AppendText(dst, text []byte) ([]byte, error) {
	if t.Kind >= Array {
		value, err := CleanJSON(text)
		if err != nil {
			return dst, t.refuse(text, err)
		}
		return t.appendNested(dst, value)
	}
	dst, err := t.appendScalar(dst, text)
	if err != nil {
		return dst, t.refuse(text, err)
	}
	return dst, nil
}

func (t *Type) refuse(text []byte, why error) error {
	return fmt.Errorf("cannot read %.60q as %s: %w", string(text), t.String(), why)
}

func (t *Type) appendScalar(dst, text []byte) ([]byte, error) {
	switch t.Kind {
	case Any, String:
		if !utf8.Valid(text) {
			return dst, errNotText
		}
		return stream.AppendString(dst, text), nil
	case Bytes:
		return stream.AppendBase64(dst, text), nil
	case Boolean:
		b, err := ParseBool(text)
		return strconv.AppendBool(dst, b), err
	case TinyInt, SmallInt, Int, BigInt:
		n, err := ParseInt(text, 8<<(t.Kind-TinyInt))
		return strconv.AppendInt(dst, n, 10), err
	case Float, Double:
		bits := 32 << (t.Kind - Float)
		f, err := ParseFloat(text, bits)
		return AppendFloat(dst, f, bits), err
	case Decimal:
		if n, ok := ParseNumber(text); ok && t.Precision > 0 {
			return n.AppendFixed(dst, t.Precision, t.Scale)
		}
		return AppendNumber(dst, text)
	case Time:
		clock, err := ParseClock(text)
		if err != nil {
			return dst, err
		}
		return AppendTime(dst, time.Unix(0, int64(clock)), Time)
	case Date, Timestamp, TimestampTZ:
		return appendDated(dst, text, false, t.Kind)
	}
	return append(dst, "null"...), nil
}

func appendDated(dst, text []byte, isNumber bool, kind Kind) ([]byte, error) {
	when, err := ParseDated(text, isNumber, kind, time.UTC)
	if err != nil {
		return dst, err
	}
	if kind == Date { // the day that the text names, whatever its zone
		when = time.Date(when.Year(), when.Month(), when.Day(), 0, 0, 0, 0, time.UTC)
	}
	return AppendTime(dst, when, kind)
}

func (t *Type) appendNested(dst, value []byte) ([]byte, error) {
	switch {
	case t.Kind == Array && value[0] == '[':
		return t.appendArray(dst, value)
	case t.Kind == Map && value[0] == '{':
		return t.appendMap(dst, value)
	case t.Kind == Row && (value[0] == '{' || value[0] == '['):
		return AppendRow(dst, value, t.Fields, (*Type).Append)
	}
	return dst, t.refuse(value, errors.New("it has another shape"))
}

func (t *Type) appendArray(dst, value []byte) ([]byte, error) {
	elements, err := stream.Elements(nil, value)
	if err != nil {
		return dst, err
	}
	dst = append(dst, '[')
	for i, element := range elements {
		if dst, err = t.Elem.Append(Comma(dst), element); err != nil {
			return dst, fmt.Errorf("element %d: %w", i, err)
		}
	}
	return append(dst, ']'), nil
}

func (t *Type) appendMap(dst, value []byte) ([]byte, error) {
	members, err := stream.Members(nil, value)
	if err != nil {
		return dst, err
	}
	dst = append(dst, '{')
	for _, m := range stream.Distinct(members) {
		if dst, err = t.AppendKey(dst, m.Name); err == nil {
			dst, err = t.Elem.Append(dst, m.Value)
		}
		if err != nil {
			return dst, fmt.Errorf("key %.60q: %w", m.Name, err)
		}
	}
	return append(dst, '}'), nil
}

// AppendKey starts the next entry of a Map.
func (t *Type) AppendKey(dst, key []byte) ([]byte, error) {
	dst = Comma(dst)
	start := len(dst)
	dst, err := t.Key.AppendText(dst, key)
	if err == nil && dst[start] != '"' {
		dst = append(slices.Insert(dst, start, '"'), '"')
	}
	return append(dst, ':'), err
}

var memberLists = sync.Pool{New: func() any { return new([]stream.Member) }}

// AppendRow appends an object of exactly these fields, each through convert. They are taken from an
// object by name, or from an array by position. It validates the value.
func AppendRow(dst, value []byte, fields []Field, convert func(t *Type, dst, value []byte) ([]byte, error)) ([]byte, error) {
	members := memberLists.Get().(*[]stream.Member)
	defer memberLists.Put(members)
	var elements [][]byte
	var err error
	if *members = (*members)[:0]; value[0] == '[' {
		elements, err = stream.Elements(nil, value)
	} else {
		*members, err = stream.Members(*members, value)
	}
	if err != nil {
		return dst, err
	}
	dst = append(dst, '{')
	for i := range fields {
		f := &fields[i]
		found := stream.Find(*members, f.Name)
		if i < len(elements) {
			found = elements[i]
		}
		if dst, err = convert(&f.Type, AppendName(dst, []byte(f.Name)), found); err != nil {
			return dst, fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	return append(dst, '}'), nil
}
