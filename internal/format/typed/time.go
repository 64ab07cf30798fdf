package typed

import (
	"strconv"
	"time"

	"kpipe/internal/column"
)

// SecondsPerDay is the length of every day in Unix time.
const SecondsPerDay = 24 * 60 * 60

// The Unix times of the years 0 and 10000, between which ISO 8601 has four digits for a year.
const minSeconds, endSeconds = -62167219200, 253402300800

// AppendTime appends a Unix time as a column of this kind has it, if its year has four digits.
func AppendTime(dst []byte, seconds, nanos int64, kind column.Kind) ([]byte, bool) {
	if seconds < minSeconds || seconds >= endSeconds {
		return dst, false
	}
	t := time.Unix(seconds, nanos).UTC()
	dst = append(dst, '"')
	if kind != column.Time {
		year, month, day := t.Date()
		dst = appendPair(appendPair(dst, year/100), year%100)
		dst = appendPair(append(appendPair(append(dst, '-'), int(month)), '-'), day)
		if kind == column.Date {
			return append(dst, '"'), true
		}
		dst = append(dst, 'T')
	}
	hour, minute, second := t.Clock()
	dst = appendPair(append(appendPair(append(appendPair(dst, hour), ':'), minute), ':'), second)
	if dst = AppendFraction(dst, int64(t.Nanosecond())); kind == column.TimestampTZ {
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
