package column

import (
	"strconv"
	"time"
)

// The layouts in which typed dates and times are written.
const (
	DateLayout      = time.DateOnly
	TimeLayout      = "15:04:05.999999999"
	TimestampLayout = DateLayout + "T" + TimeLayout
)

// hasFourDigitYear reports whether a Unix time is in the years 0 to 9999, which ISO 8601 can spell.
func hasFourDigitYear(seconds int64) bool { return seconds >= -62167219200 && seconds < 253402300800 }

// AppendTime appends t, in UTC, as a JSON string in the layout of a Date, Time, Timestamp or TimestampTZ.
func AppendTime(dst []byte, t time.Time, kind Kind) ([]byte, error) {
	dst, ok := AppendUnix(dst, t.Unix(), int64(t.Nanosecond()), kind)
	if !ok {
		return dst, ErrRange
	}
	return dst, nil
}

// AppendUnix is AppendTime for a Unix time. It appends nothing unless the year has four digits.
func AppendUnix(dst []byte, seconds, nanos int64, kind Kind) ([]byte, bool) {
	if !hasFourDigitYear(seconds) {
		return dst, false
	}
	t := time.Unix(seconds, nanos).UTC()
	dst = append(dst, '"')
	if kind != Time {
		year, month, day := t.Date()
		dst = appendPair(appendPair(dst, year/100), year%100)
		dst = appendPair(append(appendPair(append(dst, '-'), int(month)), '-'), day)
		if kind == Date {
			return append(dst, '"'), true
		}
		dst = append(dst, 'T')
	}
	hour, minute, second := t.Clock()
	dst = appendPair(append(appendPair(append(appendPair(dst, hour), ':'), minute), ':'), second)
	if dst = AppendFraction(dst, int64(t.Nanosecond())); kind == TimestampTZ {
		dst = append(dst, 'Z')
	}
	return append(dst, '"'), true
}

func appendPair(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

// AppendFraction appends nanoseconds as the digits after a point, with no zeros at the end.
func AppendFraction(dst []byte, nanos int64) []byte {
	if nanos == 0 {
		return dst
	}
	point := len(dst)
	dst = strconv.AppendInt(dst, 1e9+nanos, 10)
	dst[point] = '.'
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}
