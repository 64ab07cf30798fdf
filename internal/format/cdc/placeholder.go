package cdc

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// UnavailableValue is the placeholder that Debezium writes, by default, for a large value that did not change.
const UnavailableValue = "__debezium_unavailable_value"

// A placeholder knows Debezium's spellings of one such text, which depend on the column's type.
type placeholder struct {
	bytes     []byte
	spellings map[string]bool // of a string's content
}

// The geometry and the geography that stand for an unchanged one, as WKB in base64.
var placeholderShapes = []string{"AQEAACDmEAAAAAAA/IPXl8EAAAD8g9eXwQ==", "AQEAACDmEAAADCHn/f9/ZkAYQs77/39WQA=="}

func newPlaceholder(text []byte) *placeholder {
	id := md5.Sum(text) // as Java's UUID.nameUUIDFromBytes
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	quoted := stream.AppendText(nil, text)
	p := &placeholder{bytes: text, spellings: map[string]bool{}}
	for _, spelling := range []string{
		string(text), base64.StdEncoding.EncodeToString(text), base64.URLEncoding.EncodeToString(text), hex.EncodeToString(text),
		fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
		fmt.Sprintf("{%s:%[1]s}", quoted), // hstore as JSON
	} {
		p.spellings[spelling] = true
	}
	return p
}

// matches reports whether a column's value is the placeholder. Its schema may be nil.
func (p *placeholder) matches(raw []byte, s *connectSchema) bool {
	if len(raw) > 200+64*len(p.bytes) {
		return false
	}
	switch {
	case raw[0] == '"' && bytes.IndexByte(raw, '\\') < 0:
		return p.spellings[string(raw[1:len(raw)-1])]
	case raw[0] == '"' || stream.IsBase64(raw):
		content, _ := new(stream.Arena).Bytes(raw)
		return p.spellings[string(content)]
	case raw[0] == '{':
		m := parseObject(raw)
		wkb, _ := bytesOf(m.get("wkb"))
		return len(m) == 1 && bytes.Equal(m[0].Name, p.bytes) || slices.Contains(placeholderShapes, base64.StdEncoding.EncodeToString(wkb))
	case raw[0] != '[':
		return false
	}
	elements, _ := stream.Elements(nil, raw)
	if s != nil {
		s = s.Items
	}
	if len(elements) == 1 && p.matches(elements[0], s) {
		return true
	}
	return slices.EqualFunc(elements, p.bytes, func(element []byte, b byte) bool { return isByte(element, int8(b), s) })
}

// isByte reports whether an element of an array of numbers is this byte of the placeholder.
func isByte(element []byte, b int8, s *connectSchema) bool {
	if element[0] == '{' {
		s = variableScale
	}
	switch {
	case element[0] == '"' && s == nil: // a decimal of unknown scale
		unscaled, _ := bytesOf(element)
		digits, _ := value.AppendDecimal(nil, unscaled, 0)
		return b != 0 && bytes.Equal(bytes.TrimRight(digits, "0"), bytes.TrimRight(strconv.AppendInt(nil, int64(b), 10), "0"))
	case element[0] == '"' || element[0] == '{':
		element, _ = s.append(nil, element)
	}
	n, err := value.ParseInt(element, 8)
	return err == nil && n == int64(b)
}
