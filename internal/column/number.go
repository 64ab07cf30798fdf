package column

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"strconv"
)

// Why a number does not convert.
var (
	ErrRange    = errors.New("it is out of range")
	ErrFraction = errors.New("digits after the point would be lost")
	errNumber   = errors.New("it is not a number")
)

// A Number is a decimal number of any size. It points into its text, and an exponent costs nothing
// until the digits are written out.
type Number struct {
	negative   bool
	head, tail []byte // the significant digits on either side of the text's point; none for zero
	point      int64  // the value is 0.DIGITS times ten to this
}

// maxExponent is far beyond any type and any line, and keeps the arithmetic from wrapping.
const maxExponent = 1 << 50

// ParseNumber reads a JSON number, or text such as +1, 007, .5 or 5.
func ParseNumber(text []byte) (n Number, ok bool) {
	n.negative, text = cutSign(text)
	n.head, text = cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		n.tail, text = cutDigits(text[1:])
	}
	if len(n.head)+len(n.tail) == 0 {
		return Number{}, false
	}
	if len(text) > 0 {
		negative, rest := cutSign(text[1:])
		digits, rest := cutDigits(rest)
		if text[0]|0x20 != 'e' || len(digits) == 0 || len(rest) > 0 {
			return Number{}, false
		}
		for _, c := range digits {
			n.point = min(n.point*10+int64(c-'0'), maxExponent)
		}
		if negative {
			n.point = -n.point
		}
	}
	n.head = bytes.TrimLeft(n.head, "0")
	if n.point += int64(len(n.head)); len(n.head) == 0 {
		rest := bytes.TrimLeft(n.tail, "0")
		n.point, n.tail = n.point-int64(len(n.tail)-len(rest)), rest
	}
	if n.tail = bytes.TrimRight(n.tail, "0"); len(n.tail) == 0 {
		n.head = bytes.TrimRight(n.head, "0")
	}
	if n.digits() == 0 {
		return Number{}, true
	}
	return n, true
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && text[i]-'0' < 10 {
		i++
	}
	return text[:i], text[i:]
}

// Digits counts the digits from the first to the last that is not zero.
func (n Number) Digits() int { return int(n.digits()) }

func (n Number) digits() int64 { return int64(len(n.head) + len(n.tail)) }

// digit returns significant digit i, and a zero on either side of them.
func (n Number) digit(i int64) byte {
	switch {
	case i < 0 || i >= n.digits():
		return '0'
	case i < int64(len(n.head)):
		return n.head[i]
	}
	return n.tail[i-int64(len(n.head))]
}

func (n Number) sign() int {
	if n.negative {
		return -1
	}
	return int(min(n.digits(), 1))
}

// Compare orders two numbers exactly.
func (n Number) Compare(other Number) int {
	if n.sign() != other.sign() {
		return cmp.Compare(n.sign(), other.sign())
	}
	order := cmp.Compare(n.point, other.point)
	for i := int64(0); order == 0 && i < max(n.digits(), other.digits()); i++ {
		order = cmp.Compare(n.digit(i), other.digit(i))
	}
	return order * n.sign()
}

// Shift multiplies the number by ten to the given power.
func (n Number) Shift(places int) Number {
	if n.digits() > 0 {
		n.point += int64(places)
	}
	return n
}

// Int returns the number if it is whole and fits a signed integer of so many bits.
func (n Number) Int(bits int) (int64, error) {
	if n.digits() > n.point {
		return 0, ErrFraction
	}
	if n.point > 19 {
		return 0, ErrRange
	}
	var size uint64
	for i := range n.point {
		size = size*10 + uint64(n.digit(i)-'0')
	}
	if limit := uint64(1) << (bits - 1); size > limit || size == limit && !n.negative {
		return 0, ErrRange
	}
	return int64(size) * int64(n.sign()), nil
}

// AppendFixed appends the number with exactly scale digits after the point, if it fits a
// decimal(precision,scale) without rounding.
func (n Number) AppendFixed(dst []byte, precision, scale int) ([]byte, error) {
	if n.point > int64(precision-scale) {
		return dst, ErrRange
	}
	if n.digits()-n.point > int64(scale) {
		return dst, ErrFraction
	}
	if n.negative {
		dst = append(dst, '-')
	}
	for i := min(0, n.point-1); i < n.point+int64(scale); i++ {
		if i == n.point {
			dst = append(dst, '.')
		}
		dst = append(dst, n.digit(i))
	}
	return dst, nil
}

// ParseInt reads a whole number that fits so many bits, however it is spelled: 5, 5.0 or 0.5e1.
func ParseInt(text []byte, bits int) (int64, error) {
	if n, ok := plainInt(text); ok && n<<(64-bits)>>(64-bits) == n {
		return n, nil
	}
	n, ok := ParseNumber(text)
	if !ok {
		return 0, errNumber
	}
	return n.Int(bits)
}

// plainInt is the fast way to read the usual spelling of an integer.
func plainInt(text []byte) (n int64, ok bool) {
	sign := int64(1)
	if len(text) > 0 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	if len(text) == 0 || len(text) > 18 {
		return 0, false
	}
	for _, c := range text {
		if c -= '0'; c > 9 {
			return 0, false
		}
		n = n*10 + int64(c)
	}
	return sign * n, true
}

// ParseFloat reads the nearest float of 32 or 64 bits, or NaN, Infinity or -Infinity.
func ParseFloat(text []byte, bits int) (float64, error) {
	if _, ok := ParseNumber(text); !ok && string(text) != "NaN" && string(text) != "Infinity" && string(text) != "-Infinity" {
		return 0, errNumber
	}
	f, err := strconv.ParseFloat(string(text), bits)
	if err != nil {
		return 0, ErrRange
	}
	return f, nil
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

// AppendNumber appends a number's text as JSON, with all its digits.
func AppendNumber(dst, text []byte) ([]byte, error) {
	if _, ok := ParseNumber(text); !ok {
		return dst, errNumber
	}
	negative, text := cutSign(text)
	if negative {
		dst = append(dst, '-')
	}
	whole, rest := cutDigits(text)
	if whole = bytes.TrimLeft(whole, "0"); len(whole) == 0 {
		dst = append(dst, '0')
	}
	if len(rest) > 0 && rest[0] == '.' && (len(rest) == 1 || rest[1]-'0' >= 10) {
		rest = rest[1:]
	}
	return append(append(dst, whole...), rest...), nil
}

// ParseBool reads true or false in any case, or 1 or 0.
func ParseBool(text []byte) (bool, error) {
	switch {
	case string(text) == "1" || bytes.EqualFold(text, []byte("true")):
		return true, nil
	case string(text) == "0" || bytes.EqualFold(text, []byte("false")):
		return false, nil
	}
	return false, errors.New("it is none of true, false, 1 and 0")
}
