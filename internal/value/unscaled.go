package value

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// Avro, Kafka Connect and Confluent's Protobuf hold a decimal as its unscaled value, which is a
// big-endian two's-complement integer, and a scale.

// MaxDigits bounds such a decimal, whose conversion takes more than linear time.
const MaxDigits = 2000

var errDecimal = fmt.Errorf("a decimal has more than %d digits", MaxDigits)

// shortest drops the bytes of a two's-complement integer that only repeat its sign.
func shortest(b []byte) []byte {
	for len(b) > 1 && b[0] == byte(int8(b[1])>>7) {
		b = b[1:]
	}
	return b
}

// AppendDecimal appends an unscaled value as a JSON number with scale digits after the point.
func AppendDecimal(dst, unscaled []byte, scale int) ([]byte, error) {
	var room [48]byte
	var digits []byte
	unscaled = shortest(unscaled)
	switch {
	case len(unscaled) > MaxDigits/2 || scale > MaxDigits || scale < -MaxDigits:
		return dst, errDecimal
	case len(unscaled) == 0:
		digits = append(room[:0], '0')
	case len(unscaled) <= 8:
		n := int64(int8(unscaled[0]))
		for _, b := range unscaled[1:] {
			n = n<<8 | int64(b)
		}
		digits = strconv.AppendInt(room[:0], n, 10)
	default:
		n := new(big.Int).SetBytes(unscaled)
		if unscaled[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
		}
		digits = n.Append(nil, 10)
	}
	if len(digits) > MaxDigits {
		return dst, errDecimal
	}
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	switch whole := len(digits) - scale; {
	case scale == 0 || scale < 0 && digits[0] == '0':
		return append(dst, digits...), nil
	case scale < 0:
		return append(append(dst, digits...), strings.Repeat("0", -scale)...), nil
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...), nil
	default:
		return append(append(append(dst, "0."...), strings.Repeat("0", -whole)...), digits...), nil
	}
}

// AppendUnscaled is the reverse of AppendDecimal, for a number that fits with no rounding.
func AppendUnscaled(dst, text []byte, precision, scale int) ([]byte, error) {
	number, ok := ParseNumber(text)
	if !ok {
		return dst, ErrNumber
	}
	var room [48]byte
	digits, err := number.Shift(scale).AppendFixed(room[:0], min(precision, MaxDigits), 0)
	if err != nil {
		return dst, err
	}
	if n, err := ParseInt(digits, 64); err == nil {
		return append(dst, shortest(binary.BigEndian.AppendUint64(room[:0], uint64(n)))...), nil
	}
	n, _ := new(big.Int).SetString(string(digits), 10)
	size := n.BitLen()/8 + 1
	if n.Sign() < 0 {
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	}
	return append(dst, shortest(n.FillBytes(make([]byte, size)))...), nil
}

// ScaleOf returns how many digits a number's text has after the point, once any exponent is applied.
func ScaleOf(text []byte) int {
	var exponent int64
	if i := bytes.IndexAny(text, "eE"); i >= 0 {
		exponent, _ = ParseInt(text[i+1:], 32) // a bad one fails in AppendUnscaled
		text = text[:i]
	}
	_, fraction, _ := bytes.Cut(text, []byte("."))
	return int(min(max(int64(len(fraction))-exponent, 0), MaxDigits))
}
