package log

import (
	"bytes"
	"errors"

	"kpipe/internal/format"
)

const syslogPattern = `^(?:<%{NONNEGINT:priority}>)?(?:%{SYSLOGTIMESTAMP:timestamp}|(?<timestamp>%{TIMESTAMP_ISO8601:timestamp8601})) ` +
	`(?:<%{NONNEGINT:facility}\.%{NONNEGINT:priority}> )?%{NOTSPACE:logsource}` +
	`(?: (?<program>[^\s\[\]]+)(?:\[%{NONNEGINT:pid}\])?:)?(?: |$)%{GREEDYDATA:message}`

// NewSyslog returns the decoder of BSD syslog lines.
func NewSyslog(o *format.DecodeOptions) (format.Decoder, error) {
	fields := declaredOr(o, "timestamp,logsource,program,message,pid")
	d, err := newGrok(o, syslogPattern, true, fields, errors.New("the message is not of the form Mon dd HH:mm:ss host program[pid]: text"))
	if err != nil {
		return nil, err
	}
	return format.DecoderFunc(func(dst, message []byte) ([]byte, error) {
		return d.AppendJSON(dst, bytes.TrimSuffix(bytes.TrimSuffix(message, []byte("\n")), []byte("\r")))
	}), nil
}
