package stream

import (
	"bytes"
	"encoding/json"
)

// Comma readies an open object or array at the end of dst for one more item.
func Comma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

// AppendName starts the next member of an open object.
func AppendName(dst, name []byte) []byte { return append(AppendString(Comma(dst), name), ':') }

// AppendObject appends members as a JSON object.
func AppendObject(dst []byte, members []Member) []byte {
	dst = append(dst, '{')
	for _, m := range members {
		dst = append(AppendName(dst, m.Name), m.Value...)
	}
	return append(dst, '}')
}

// CleanJSON validates a message's text and returns its JSON on one line, with no space around it.
func CleanJSON(text []byte) ([]byte, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if err := Validate(text); err != nil {
		return nil, err
	}
	text = bytes.TrimSpace(text)
	if bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(text, '\r') < 0 {
		return text, nil
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, text)
	return compact.Bytes(), err
}
