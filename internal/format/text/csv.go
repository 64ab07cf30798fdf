package text

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"kpipe/internal/format"
	"kpipe/internal/value"
)

// NewCSV returns the decoder of CSV.
func NewCSV(o *format.DecodeOptions) (format.Decoder, error) {
	if strings.ContainsAny(o.Delimiter, "\"\r\n") {
		return nil, errors.New("its delimiter cannot hold a quote or a line break")
	}
	return newDecoder(o, ",", (*layout).csv)
}

// csv reads one RFC 4180 record a message. Unlike encoding/csv it tells "" from nothing, keeps
// CR LF inside quotes, and needs no reader for each message.
func (l *layout) csv(dst, message []byte) ([]byte, error) {
	message = bytes.TrimPrefix(message, []byte("\ufeff"))
	message = bytes.TrimSuffix(bytes.TrimSuffix(message, []byte("\n")), []byte("\r"))
	if len(message) == 0 {
		return dst, format.Empty
	}
	parts := splitter{rest: message, delimiter: l.delimiter}
	dst, err := format.AppendFields(dst, l.fields, func(dst []byte, _ int, t *value.Type) ([]byte, error) {
		if len(parts.rest) > 0 && parts.rest[0] == '"' {
			text, err := parts.quoted()
			if err != nil {
				return dst, err
			}
			return format.AppendCell(dst, t, text, len(text) == 0 && t.Kind != value.Any && t.Kind != value.String && t.Kind != value.Bytes)
		}
		text := parts.next()
		if bytes.ContainsAny(text, "\"\r\n") {
			return dst, unquotedError(text)
		}
		return format.AppendCell(dst, t, text, len(text) == 0)
	})
	if err == nil && !parts.done {
		err = fmt.Errorf("the message has more than the %d declared fields", len(l.fields))
	}
	return dst, err
}

// unquotedError does not offer a literal split, which would cut every quoted field at its delimiters.
func unquotedError(text []byte) error {
	switch {
	case bytes.HasPrefix(bytes.TrimLeft(text, " \t"), []byte(`"`)):
		return errors.New("a space comes before its opening quote, which RFC 4180 does not allow")
	case bytes.IndexByte(text, '"') >= 0:
		return errors.New("a quote is outside quotes; RFC 4180 quotes such a field and doubles the quote")
	}
	return errors.New("a line break is outside quotes; a message holds one record")
}

// quoted returns the content of the next part, which starts with a quote.
func (s *splitter) quoted() ([]byte, error) {
	end := 1
	for {
		i := bytes.IndexByte(s.rest[end:], '"')
		if i < 0 {
			return nil, errors.New("a quote is never closed")
		}
		end += i + 1
		if end == len(s.rest) || s.rest[end] != '"' {
			break
		}
		end++
	}
	text := s.rest[1 : end-1]
	s.rest = s.rest[end:]
	if len(s.next()) > 0 {
		return nil, errors.New("text follows a closing quote")
	}
	if bytes.IndexByte(text, '"') >= 0 {
		text = bytes.ReplaceAll(text, []byte(`""`), []byte(`"`))
	}
	return text, nil
}
