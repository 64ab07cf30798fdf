package avro

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"time"

	"kpipe/internal/format/typed"
	"kpipe/internal/value"
)

// appendTime leaves as a number what ISO 8601 cannot spell, such as the largest long used for "never".
func appendTime(dst []byte, n *node, count int64) []byte {
	seconds, nanos := count*value.SecondsPerDay, int64(0)
	if n.clock != value.Date {
		seconds, nanos = n.unit.Split(count)
	}
	if n.clock != value.Time || seconds >= 0 && seconds < value.SecondsPerDay {
		if out, ok := value.AppendUnix(dst, seconds, nanos, n.clock); ok {
			return out
		}
	}
	return strconv.AppendInt(dst, count, 10)
}

// timeCount reads text as a date or time, and a number as a count of the type's own units.
func (e *encoder) timeCount(n *node, raw []byte) (count int64, err error) {
	var t time.Time
	switch {
	case raw[0] != '"':
		return typed.Int(raw, n.bits)
	case n.clock == value.Date:
		t, err = e.Time(raw, n.clock)
		return t.Unix() / value.SecondsPerDay, err
	case n.clock == value.Time:
		var clock time.Duration
		clock, err = value.ParseClock(typed.Bare(raw))
		t = time.Unix(0, int64(clock))
	default:
		t, err = e.Time(raw, n.clock)
	}
	if err != nil {
		return 0, err
	}
	count, err = n.unit.Count(t)
	if _, nanos := n.unit.Split(count); err == nil && nanos != int64(t.Nanosecond()) {
		err = value.ErrFraction
	}
	return count, err
}

var uuidGroups = [...]int{4, 2, 2, 2, 6}

func appendUUID(dst, b []byte) []byte {
	dst = append(dst, '"')
	for _, size := range uuidGroups {
		dst, b = append(hex.AppendEncode(dst, b[:size]), '-'), b[size:]
	}
	dst[len(dst)-1] = '"'
	return dst
}

func encodeUUID(dst, text []byte) ([]byte, error) {
	for _, size := range uuidGroups {
		var group []byte
		var err error
		group, text, _ = bytes.Cut(text, []byte("-"))
		dst, err = hex.AppendDecode(dst, group)
		if err != nil || len(group) != 2*size || size == 6 && len(text) > 0 {
			return dst, errors.New("expected hex digits in groups of 8-4-4-4-12")
		}
	}
	return dst, nil
}

// appendDuration spells months, days and milliseconds as in P1M2DT3.5S.
func appendDuration(dst, b []byte) []byte {
	part := func(i int) int64 { return int64(binary.LittleEndian.Uint32(b[4*i:])) }
	dst = strconv.AppendInt(append(dst, `"P`...), part(0), 10)
	dst = strconv.AppendInt(append(dst, 'M'), part(1), 10)
	dst = strconv.AppendInt(append(dst, "DT"...), part(2)/1000, 10)
	return append(value.AppendFraction(dst, part(2)%1000*1e6), `S"`...)
}

func encodeDuration(dst, text []byte) ([]byte, error) {
	text, ok := bytes.CutPrefix(text, []byte("P"))
	for _, part := range [...]struct {
		end   string
		shift int
	}{{"M", 0}, {"DT", 0}, {"S", 3}} {
		digits, rest, found := bytes.Cut(text, []byte(part.end))
		number, isNumber := value.ParseNumber(digits)
		v, err := number.Shift(part.shift).Int(64)
		ok = ok && found && isNumber && err == nil && v >= 0 && v <= math.MaxUint32
		dst, text = binary.LittleEndian.AppendUint32(dst, uint32(v)), rest
	}
	if !ok || len(text) > 0 {
		return dst, errors.New("expected months, days and seconds to the millisecond, as in P0M2DT3.5S")
	}
	return dst, nil
}
