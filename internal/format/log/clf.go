// Package log decodes log lines: access logs, syslog, and whatever a grok pattern matches.
package log

import (
	"bytes"
	"errors"
	"fmt"

	"kpipe/internal/format"
	"kpipe/internal/value"
)

const clfFields = "remote_host,remote_login,auth_user,request_time,request,status:int,content_length:bigint,referrer,user_agent"

// commonFields is the length of the common log format. The combined one adds two.
const commonFields = 7

// NewCLF returns the decoder of a web server's access log, in the common or the combined log format.
func NewCLF(o *format.DecodeOptions) (format.Decoder, error) {
	fields, surplus := declaredOr(o, clfFields), o.SurplusWarning()
	return format.DecoderFunc(func(dst, message []byte) ([]byte, error) {
		rest := bytes.TrimSpace(message)
		dst, err := format.AppendFields(dst, fields, func(dst []byte, i int, t *value.Type) (_ []byte, err error) {
			var token []byte
			if len(rest) == 0 && i < commonFields {
				return dst, errors.New("the log line ends before it")
			}
			if token, rest, err = cutToken(rest); err != nil {
				return dst, err
			}
			return format.AppendCell(dst, t, token, string(token) == "-")
		})
		if err == nil && len(rest) > 0 {
			surplus.Add(1)
		}
		return dst, err
	}), nil
}

// declaredOr returns the declared fields, or else the format's own.
func declaredOr(o *format.DecodeOptions, own string) []value.Field {
	if o.Fields != nil {
		return o.Fields
	}
	fields, _ := value.ParseFields(own)
	return fields
}

// cutToken takes "text", [text] or a word from the start of a line, or nil if nothing is left.
func cutToken(line []byte) (token, rest []byte, err error) {
	if len(line) == 0 {
		return nil, nil, nil
	}
	closer := line[0]
	if closer == '[' {
		closer = ']'
	} else if closer != '"' {
		token, rest, _ = bytes.Cut(line, []byte(" "))
		return token, bytes.TrimLeft(rest, " "), nil
	}
	for i := 1; i < len(line); i++ {
		switch line[i] {
		case '\\':
			i++
		case closer:
			return line[1:i], bytes.TrimLeft(line[i+1:], " "), nil
		}
	}
	return nil, nil, fmt.Errorf("its %c is never closed", line[0])
}
