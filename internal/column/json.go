package column

import (
	"bytes"
	"encoding/json"
	"strings"

	"kpipe/internal/stream"
)

// Comma readies an open object or array at the end of dst for one more item.
func Comma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

// AppendName starts the next member of an open object.
func AppendName(dst, name []byte) []byte { return append(stream.AppendString(Comma(dst), name), ':') }

// CleanJSON validates a message's text and returns its JSON on one line, with no space around it.
func CleanJSON(text []byte) ([]byte, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if err := stream.Validate(text); err != nil {
		return nil, err
	}
	if text = bytes.TrimSpace(text); bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(text, '\r') < 0 {
		return text, nil
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, text)
	return compact.Bytes(), err
}

// QuoteName spells any name so that ParseSpec and ParseFields read it back.
func QuoteName(name string) string {
	if name != "" && name == strings.TrimSpace(name) && !strings.ContainsAny(name, punctuation+pathSyntax) {
		return name
	}
	return string(stream.AppendString(nil, []byte(name)))
}

// cutQuoted reads a name in double quotes, with JSON's escapes.
func cutQuoted(text string) (name, rest string, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	if !strings.HasPrefix(text, `"`) || decoder.Decode(&name) != nil {
		return "", text, false
	}
	return name, text[decoder.InputOffset():], true
}
