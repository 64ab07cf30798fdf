package format

import (
	"bytes"
	"slices"

	"kpipe/internal/column"
	"kpipe/internal/stream"
)

// AppendPayloadAs converts JSON from a message, in which only a declared type can make bytes.
func AppendPayloadAs(t *column.Type, dst, value []byte) ([]byte, error) {
	if mayImitateBytes(value) && !holdsBytes(t) {
		value = AppendInert(nil, value)
	}
	return t.Append(dst, value)
}

func mayImitateBytes(value []byte) bool {
	return len(value) > 0 && (value[0] == '{' || value[0] == '[') &&
		(bytes.Contains(value, []byte("base64__")) || bytes.Contains(value, []byte(`\u00`)))
}

func holdsBytes(t *column.Type) bool {
	return t.Kind == column.Bytes || t.Elem != nil && holdsBytes(t.Elem) ||
		slices.ContainsFunc(t.Fields, func(f column.Field) bool { return holdsBytes(&f.Type) })
}

// maxInertDepth bounds how often a byte is scanned. What lies deeper becomes text whole.
const maxInertDepth = 32

// AppendInert appends JSON in which every object that looks like the base64 form is a string of its text.
func AppendInert(dst, value []byte) []byte { return appendInert(dst, value, 0) }

func appendInert(dst, value []byte, depth int) []byte {
	if !mayImitateBytes(value) {
		return append(dst, value...)
	}
	if value[0] == '[' && depth < maxInertDepth {
		elements, _ := stream.Elements(nil, value)
		dst = append(dst, '[')
		for _, element := range elements {
			dst = appendInert(column.Comma(dst), element, depth+1)
		}
		return append(dst, ']')
	}
	members, err := stream.Members(nil, value)
	if err != nil || depth >= maxInertDepth || stream.Find(members, "__base64__") != nil {
		return stream.AppendString(dst, value)
	}
	dst = append(dst, '{')
	for _, m := range members {
		dst = appendInert(column.AppendName(dst, m.Name), m.Value, depth+1)
	}
	return append(dst, '}')
}
