package sqlsink

import (
	"bytes"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"strings"

	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// AppendCell writes every value as a literal without a type, which PostgreSQL reads as its column's.
func (t *Table) AppendCell(dst, name, json []byte) ([]byte, error) {
	if stream.IsNull(json) {
		return append(dst, "NULL"...), nil
	}
	var declared *value.Type
	if t.HasSchema {
		declared = t.types[string(name)]
	}
	text, err := textOf(json, declared)
	if err != nil {
		return dst, err
	}
	return appendLiteral(dst, text), nil
}

// textOf returns a value that is not null as PostgreSQL reads it. Its type may be nil.
func textOf(json []byte, declared *value.Type) ([]byte, error) {
	if json[0] == '[' && isNativeArray(declared) {
		return appendArray(nil, json, declared.Elem)
	}
	var arena stream.Arena
	text, err := arena.Bytes(json)
	switch {
	case err != nil:
		return nil, err
	case stream.IsBase64(json):
		return hex.AppendEncode([]byte(`\x`), text), nil
	case bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("PostgreSQL's text cannot hold a NUL character")
	case json[0] != '"' || declared != nil && declared.Kind == value.Any:
		return text, checkEscapes(text)
	}
	return text, nil
}

// checkEscapes refuses the JSON that jsonb does: a NUL, or half of a surrogate pair, in any string or name.
func checkEscapes(json []byte) error {
	if !bytes.Contains(json, []byte(`\u`)) {
		return nil
	}
	for _, quoted := range jsonString.FindAll(json, -1) {
		if stream.Validate(quoted) != nil {
			continue // the text of a json column that is no JSON is for PostgreSQL to judge
		}
		text, err := new(stream.Arena).Text(quoted)
		if err != nil {
			return err
		}
		if bytes.IndexByte(text, 0) >= 0 {
			return errors.New("PostgreSQL's jsonb cannot hold a NUL character")
		}
	}
	return nil
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// isNativeArray reports whether a type is an array that PostgreSQL has too. One of arrays may be ragged, so it is JSON.
func isNativeArray(t *value.Type) bool {
	return t != nil && t.Kind == value.Array && t.Elem.Kind < value.Array
}

func appendArray(dst, json []byte, elem *value.Type) ([]byte, error) {
	elements, _ := stream.Elements(nil, json)
	dst = append(dst, '{')
	for i, element := range elements {
		if i > 0 {
			dst = append(dst, ',')
		}
		if stream.IsNull(element) {
			dst = append(dst, "NULL"...)
			continue
		}
		text, err := textOf(element, elem)
		if err != nil {
			return nil, err
		}
		dst = append(append(append(dst, '"'), elementEscapes.Replace(string(text))...), '"')
	}
	return append(dst, '}'), nil
}

var elementEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// appendLiteral puts a backslash only in an E'...', whose meaning no setting changes.
func appendLiteral(dst, text []byte) []byte {
	if slices.ContainsFunc(text, func(c byte) bool { return c == '\\' || c < ' ' }) {
		dst = append(dst, 'E')
	}
	dst = append(dst, '\'')
	for _, c := range text {
		switch {
		case c == '\'' || c == '\\':
			dst = append(dst, c, c)
		case c < ' ':
			dst = hex.AppendEncode(append(dst, `\x`...), []byte{c})
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '\'')
}
