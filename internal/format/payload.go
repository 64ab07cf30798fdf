package format

import (
	"bytes"
	"slices"

	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// AppendPayloadAs converts JSON from a message, in which only a declared type can make bytes.
func AppendPayloadAs(t *value.Type, dst, raw []byte) ([]byte, error) {
	if mayImitateBytes(raw) && !holdsBytes(t) {
		raw = AppendInert(nil, raw)
	}
	return t.Append(dst, raw)
}

func mayImitateBytes(raw []byte) bool {
	return len(raw) > 0 && (raw[0] == '{' || raw[0] == '[') &&
		(bytes.Contains(raw, []byte("base64__")) || bytes.Contains(raw, []byte(`\u00`)))
}

func holdsBytes(t *value.Type) bool {
	return t.Kind == value.Bytes || t.Elem != nil && holdsBytes(t.Elem) ||
		slices.ContainsFunc(t.Fields, func(f value.Field) bool { return holdsBytes(&f.Type) })
}

// maxInertDepth bounds how often a byte is scanned. What lies deeper becomes text whole.
const maxInertDepth = 32

// AppendInert appends JSON in which every object that looks like the base64 form is a string of its text.
func AppendInert(dst, raw []byte) []byte { return appendInert(dst, raw, 0) }

func appendInert(dst, raw []byte, depth int) []byte {
	if !mayImitateBytes(raw) {
		return append(dst, raw...)
	}
	if raw[0] == '[' && depth < maxInertDepth {
		elements, _ := stream.Elements(nil, raw)
		dst = append(dst, '[')
		for _, element := range elements {
			dst = appendInert(stream.Comma(dst), element, depth+1)
		}
		return append(dst, ']')
	}
	members, err := stream.Members(nil, raw)
	if err != nil || depth >= maxInertDepth || stream.Find(members, "__base64__") != nil {
		return stream.AppendString(dst, raw)
	}
	dst = append(dst, '{')
	for _, m := range members {
		dst = appendInert(stream.AppendName(dst, m.Name), m.Value, depth+1)
	}
	return append(dst, '}')
}
