package value

import (
	"strconv"
	"time"
)

// SecondsPerDay is the length of every day in Unix time.
const SecondsPerDay = 24 * 60 * 60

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
	dst = AppendFraction(dst, int64(t.Nanosecond()))
	if kind == TimestampTZ {
		dst = append(dst, 'Z')
	}
	return append(dst, '"'), true
}

// AppendCount is AppendUnix for a count: of days for a Date, of units since midnight for a Time, and
// else of units since 1970. A Time must be within the day.
func AppendCount(dst []byte, count int64, unit Unit, kind Kind) ([]byte, bool) {
	if kind == Date {
		if count != int64(int32(count)) {
			return dst, false
		}
		return AppendUnix(dst, count*SecondsPerDay, 0, kind)
	}
	seconds, nanos := unit.Split(count)
	if kind == Time && (seconds < 0 || seconds >= SecondsPerDay) {
		return dst, false
	}
	return AppendUnix(dst, seconds, nanos, kind)
}

// AppendZoned appends an instant as a JSON string with its offset in zone. ISO 8601 has no place for
// the seconds in the offset of a local mean time, so such an instant is written in UTC.
func AppendZoned(dst []byte, t time.Time, zone *time.Location) ([]byte, error) {
	t = t.In(zone)
	if _, offset := t.Zone(); offset%60 != 0 || !hasFourDigitYear(t.Unix()+int64(offset)) {
		return AppendTime(dst, t, TimestampTZ)
	}
	return append(t.AppendFormat(append(dst, '"'), time.RFC3339Nano), '"'), nil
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
