package avro

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"strconv"

	"kpipe/internal/format/typed"
	"kpipe/internal/value"
)

// timeCount reads text as a date or time, and a number as a count of the type's own units.
func (e *encoder) timeCount(n *node, raw []byte) (int64, error) {
	if raw[0] != '"' {
		return value.ParseInt(raw, n.bits)
	}
	t, err := e.Time(raw, n.clock)
	if err != nil || n.clock == value.Date {
		return t.Unix() / value.SecondsPerDay, err
	}
	count, err := n.unit.Count(t)
	if _, nanos := n.unit.Split(count); err == nil && nanos != int64(t.Nanosecond()) {
		err = value.ErrFraction
	}
	return count, err
}

func encodeDecimal(dst []byte, n *node, raw []byte) ([]byte, error) {
	var room [16]byte
	b, err := value.AppendUnscaled(room[:0], typed.Bare(raw), n.precision, n.scale)
	switch {
	case err != nil:
		return dst, err
	case n.size < 0:
		return appendBytes(dst, b), nil
	case len(b) > n.size || n.size > value.MaxDigits:
		return dst, value.ErrRange
	}
	for range n.size - len(b) {
		dst = append(dst, byte(int8(b[0])>>7))
	}
	return append(dst, b...), nil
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
