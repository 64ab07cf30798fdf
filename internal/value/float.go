package value

import (
	"math"
	"strconv"
)

// ParseFloat reads the nearest float of 32 or 64 bits, or NaN, Infinity or -Infinity.
func ParseFloat(text []byte, bits int) (float64, error) {
	if f, ok := plainDouble(text); ok && bits == 64 {
		return f, nil
	}
	if _, ok := ParseNumber(text); !ok && string(text) != "NaN" && string(text) != "Infinity" && string(text) != "-Infinity" {
		return 0, ErrNumber
	}
	f, err := strconv.ParseFloat(string(text), bits)
	if err != nil {
		return 0, ErrRange
	}
	return f, nil
}

// plainDouble is the fast way to read a short number with no exponent. Its digits and its
// power of ten are both exact as doubles, so one division rounds correctly.
func plainDouble(text []byte) (f float64, ok bool) {
	if len(text) == 0 || len(text) > 15 {
		return 0, false
	}
	digits, divisor, step := int64(0), 1.0, 1.0
	if text[0] == '-' {
		divisor, text = -1, text[1:]
	}
	for _, c := range text {
		switch {
		case c-'0' < 10:
			digits, divisor, ok = digits*10+int64(c-'0'), divisor*step, true
		case c == '.' && step == 1:
			step = 10
		default:
			return 0, false
		}
	}
	return float64(digits) / divisor, ok
}

// KeepsDigits reports whether f, which ParseFloat made of text, is that number to as many digits as it has.
func KeepsDigits(text []byte, f float64, bits int) bool {
	alwaysKept := 15
	if bits == 32 {
		alwaysKept = 6
	}
	tiny := math.Abs(f) < 1e-37 // such numbers keep fewer digits, or none
	if len(text) <= alwaysKept && !tiny {
		return true
	}
	written, _ := ParseNumber(text)
	if written.Digits() == 0 || written.Digits() <= alwaysKept && !tiny {
		return true
	}
	var room [40]byte
	for _, precision := range [...]int{-1, min(written.Digits(), 800) - 1} {
		if kept, _ := ParseNumber(strconv.AppendFloat(room[:0], f, 'e', precision, bits)); kept.Compare(written) == 0 {
			return true
		}
	}
	return false
}

// AppendFloat appends the shortest JSON number that reads back as f. JSON has no number for NaN and
// the infinities, so they become strings, spelled as in Java and PostgreSQL.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}
