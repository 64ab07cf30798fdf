package protobuf

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"kpipe/internal/format/typed"
	"kpipe/internal/value"
)

// A form is how a message type is spelled in JSON.
type form uint8

const (
	formObject  form = iota
	formWrapper      // as its one field
	formValue        // as whichever field is set
	formTimestamp
	formDuration
	formDate
	formClock
	formDecimal
)

// The fields of google.protobuf.Value, by index.
const (
	valueNull = iota
	valueNumber
	valueString
	valueBool
	valueStruct
	valueList
)

const maxDurationSeconds = 315_576_000_000

// formOf checks a type's fields as well as its name, since any schema can define that name.
func formOf(d protoreflect.MessageDescriptor) form {
	var kinds []string
	for i := range d.Fields().Len() {
		f := d.Fields().Get(i)
		if int(f.Number()) != i+1 || d.Fields().Len() > 1 && f.Cardinality() != protoreflect.Optional {
			return formObject
		}
		kinds = append(kinds, f.Kind().String())
	}
	switch string(d.FullName()) + " " + strings.Join(kinds, " ") {
	case "google.protobuf.Timestamp int64 int32":
		return formTimestamp
	case "google.protobuf.Duration int64 int32":
		return formDuration
	case "google.type.Date int32 int32 int32":
		return formDate
	case "google.type.TimeOfDay int32 int32 int32 int32":
		return formClock
	case "confluent.type.Decimal bytes uint32 int32":
		return formDecimal
	case "google.protobuf.Value enum double string bool message message":
		return formValue
	case "google.protobuf.Struct message", "google.protobuf.ListValue message",
		"google.protobuf.DoubleValue double", "google.protobuf.FloatValue float",
		"google.protobuf.Int64Value int64", "google.protobuf.UInt64Value uint64",
		"google.protobuf.Int32Value int32", "google.protobuf.UInt32Value uint32",
		"google.protobuf.BoolValue bool", "google.protobuf.StringValue string", "google.protobuf.BytesValue bytes":
		return formWrapper
	}
	return formObject
}

// Timestamp returns the fields of a google.protobuf.Timestamp.
func (r *Record) Timestamp() (seconds, nanos int64, err error) {
	seconds, nanos = int64(r.Value(0, 0).Bits), int64(r.Value(1, 0).Bits)
	if nanos < 0 || nanos >= 1e9 {
		err = fmt.Errorf("%d is not the nanos of a Timestamp", nanos)
	}
	return seconds, nanos, err
}

// IsTimestamp reports whether the type is google.protobuf.Timestamp, with that type's fields.
func (m *Message) IsTimestamp() bool { return m.form == formTimestamp }

func (p *printer) wellKnown(dst []byte, r *Record) ([]byte, error) {
	switch r.Type.form {
	case formWrapper:
		return p.field(dst, r, 0)
	case formValue:
		for i := valueNumber; i <= valueList; i++ {
			if r.Present(i) {
				return p.value(dst, r, i, 0)
			}
		}
		return append(dst, "null"...), nil
	case formDecimal:
		scale, err := r.Type.Fields[2].Int(r.Value(2, 0))
		if err != nil {
			return dst, err
		}
		return value.AppendDecimal(dst, r.Value(0, 0).Bytes, int(scale))
	}
	if out, ok := appendTime(dst, r); ok {
		return out, nil
	}
	return p.object(dst, r)
}

// appendTime is not ok for a time that ISO 8601 cannot spell, such as a date with no year.
func appendTime(dst []byte, r *Record) (out []byte, ok bool) {
	var n [4]int64
	for i := range r.Type.Fields {
		var err error
		if n[i], err = r.Type.Fields[i].Int(r.Value(i, 0)); err != nil {
			return dst, false
		}
	}
	within := func(i int, low, high int64) bool { return n[i] >= low && n[i] <= high }
	switch r.Type.form {
	case formTimestamp:
		if seconds, nanos, err := r.Timestamp(); err == nil {
			return value.AppendUnix(dst, seconds, nanos, value.TimestampTZ)
		}
	case formDuration:
		if within(0, 0, maxDurationSeconds) && within(1, 0, 1e9-1) {
			return appendSeconds(append(dst, `"PT`...), n[0], n[1]), true
		}
		if within(0, -maxDurationSeconds, 0) && within(1, 1-1e9, 0) {
			return appendSeconds(append(dst, `"-PT`...), -n[0], -n[1]), true
		}
	case formDate:
		if within(0, 1, 9999) && within(1, 1, 12) && within(2, 1, 31) {
			if t := time.Date(int(n[0]), time.Month(n[1]), int(n[2]), 0, 0, 0, 0, time.UTC); t.Day() == int(n[2]) {
				return value.AppendUnix(dst, t.Unix(), 0, value.Date)
			}
		}
	case formClock:
		if within(0, 0, 23) && within(1, 0, 59) && within(2, 0, 59) && within(3, 0, 1e9-1) {
			return value.AppendUnix(dst, (n[0]*60+n[1])*60+n[2], n[3], value.Time)
		}
	}
	return dst, false
}

func appendSeconds(dst []byte, seconds, nanos int64) []byte {
	return append(value.AppendFraction(strconv.AppendInt(dst, seconds, 10), nanos), `S"`...)
}

func (e *encoder) dynamicValue(dst []byte, m *Message, raw []byte) ([]byte, error) {
	i := valueNumber
	switch raw[0] {
	case 'n':
		i, raw = valueNull, []byte("0")
	case '"':
		i = valueString
	case 't', 'f':
		i = valueBool
	case '{':
		i = valueStruct
	case '[':
		i = valueList
	}
	return e.single(dst, &m.Fields[i], raw)
}

// wellKnown encodes the forms that are a string or a number.
func (e *encoder) wellKnown(dst []byte, m *Message, raw []byte) (_ []byte, err error) {
	var n [4]int64
	var t time.Time
	switch m.form {
	case formTimestamp:
		t, err = e.Time(raw, value.TimestampTZ)
		n[0], n[1] = t.Unix(), int64(t.Nanosecond())
	case formDuration:
		n[0], n[1], err = parseDuration(raw)
	case formDate:
		t, err = e.Time(raw, value.Date)
		n[0], n[1], n[2] = int64(t.Year()), int64(t.Month()), int64(t.Day())
	case formClock:
		t, err = e.Time(raw, value.Time)
		n = [...]int64{int64(t.Hour()), int64(t.Minute()), int64(t.Second()), int64(t.Nanosecond())}
	case formDecimal:
		var start int
		n[2] = int64(value.ScaleOf(typed.Bare(raw)))
		dst, start = open(dst, &m.Fields[0])
		dst, err = value.AppendUnscaled(dst, typed.Bare(raw), value.MaxDigits, int(n[2]))
		dst = seal(dst, start)
	}
	if err != nil {
		return dst, typed.Misfit(raw, m.name, err)
	}
	for i, v := range n {
		if v != 0 {
			dst = protowire.AppendVarint(protowire.AppendTag(dst, protowire.Number(i+1), protowire.VarintType), uint64(v))
		}
	}
	return dst, nil
}

// parseDuration reads PT1.5S, and 1.5s as Protobuf's own JSON has it.
func parseDuration(raw []byte) (seconds, nanos int64, err error) {
	text, negative := bytes.CutPrefix(typed.Bare(raw), []byte("-"))
	text, isISO := bytes.CutPrefix(text, []byte("PT"))
	unit := "s"
	if isISO {
		unit = "S"
	}
	text, hasUnit := bytes.CutSuffix(text, []byte(unit))
	number, isNumber := value.ParseNumber(text)
	if !hasUnit || !isNumber {
		return 0, 0, errors.New("expected seconds, as in PT1.5S or 1.5s")
	}
	seconds, nanos, err = number.Seconds()
	if max(seconds, -seconds) > maxDurationSeconds {
		err = fmt.Errorf("%w of 10,000 years", value.ErrRange)
	}
	if negative {
		return -seconds, -nanos, err
	}
	return seconds, nanos, err
}
