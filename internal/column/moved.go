package column

import (
	"sync/atomic"
	"time"

	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// These names have moved to the packages value and stream. This file goes when their callers have followed.

type (
	Type     = value.Type
	Field    = value.Field
	Kind     = value.Kind
	Number   = value.Number
	Rounding = value.Rounding
)

const (
	Any, Null, String, Bytes, Boolean        = value.Any, value.Null, value.String, value.Bytes, value.Boolean
	TinyInt, SmallInt, Int, BigInt           = value.TinyInt, value.SmallInt, value.Int, value.BigInt
	Float, Double, Decimal, Date, Time       = value.Float, value.Double, value.Decimal, value.Date, value.Time
	Timestamp, TimestampTZ, Array, Map, Row  = value.Timestamp, value.TimestampTZ, value.Array, value.Map, value.Row
	Unnecessary, DateLayout, TimestampLayout = value.Unnecessary, time.DateOnly, "2006-01-02T15:04:05.999999999"
)

var (
	ErrRange, ErrFraction                             = value.ErrRange, value.ErrFraction
	ParseNumber, ParseInt, ParseFloat, ParseBool      = value.ParseNumber, value.ParseInt, value.ParseFloat, value.ParseBool
	ParseType, ParseFields, FormatFields, QuoteName   = value.ParseType, value.ParseFields, value.FormatFields, value.QuoteName
	ParseClock, ParseRounding, KeepsDigits, AppendRow = value.ParseClock, value.ParseRounding, value.KeepsDigits, value.AppendRow
	AppendFloat, AppendNumber, AppendTime, AppendUnix = value.AppendFloat, value.AppendNumber, value.AppendTime, value.AppendUnix
	AppendFraction, Comma, AppendName, CleanJSON      = value.AppendFraction, stream.Comma, stream.AppendName, stream.CleanJSON
)

type Sighting struct{ seen atomic.Bool }

func (s *Sighting) Note()      { s.seen.Store(true) }
func (s *Sighting) Seen() bool { return s.seen.Load() }

func ParseEpoch(text []byte) (time.Time, error) {
	m, err := value.ParseEpoch(text, value.Millis)
	return m.AsWritten(), err
}

func ParseTimestamp(text []byte, loc *time.Location) (time.Time, error) {
	return ParseDated(text, false, Timestamp, loc)
}

func ParseDated(text []byte, isNumber bool, kind Kind, loc *time.Location) (time.Time, error) {
	m, err := new(value.TimeRule).Read(text, isNumber, kind)
	if err != nil {
		return time.Time{}, err
	}
	at, err := m.Instant(loc)
	if m.IsInstant() {
		loc = time.FixedZone("", int(m.AsWritten().Sub(at).Seconds()))
	}
	return at.In(loc), err
}
