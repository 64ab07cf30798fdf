package mcsink

import (
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"kpipe/internal/column"
	mc "kpipe/internal/maxcompute"
)

var (
	errNotNumber = errors.New("it is not a number")
	errNotFinite = errors.New("NaN and the infinities are not loaded")
	errDigits    = errors.New("it has more digits than the type keeps; --rounding allows that")
	errNotText   = errors.New("the bytes are not UTF-8; they need a BINARY column")
	errBigIntMin = fmt.Errorf("%w: BIGINT starts at %d", column.ErrRange, mc.MinBigInt)

	errUnsupported = errors.New("kmc-sink cannot write values of this type, only NULL")
)

// scalar writes a JSON value to a column that has no parts. A string may hold a number or a
// boolean, and a text column takes the JSON text of anything that is not a string.
func (e *encoder) scalar(n *node, value []byte) (err error) {
	t, text := n.Type, value
	if value[0] == '"' {
		text, err = e.arena.Text(value)
	} else if value[0] == '{' && (e.holdsBytes || n.isMetadata || t.Kind == mc.Binary) {
		if text, err = e.arena.Bytes(value); err == nil && t.Kind != mc.Binary && !utf8.Valid(text) {
			err = errNotText
		}
	}
	if err != nil {
		return err
	}
	switch t.Kind {
	case mc.String, mc.Binary:
		e.record.Bytes(text)
	case mc.Varchar, mc.Char:
		err = e.text(t, text)
	case mc.TinyInt, mc.SmallInt, mc.Int, mc.BigInt:
		var i int64
		if i, err = column.ParseInt(text, 64); err == nil {
			err = e.integer(t, i)
		}
	case mc.Boolean:
		var b bool
		b, err = column.ParseBool(text)
		e.record.Bool(b)
	case mc.Float, mc.Double:
		err = e.floatText(t, text)
	case mc.Decimal:
		err = e.decimal(t, text)
	case mc.Unsupported:
		err = errUnsupported
	default:
		err = e.timeText(t, text, value[0] == '"')
	}
	if err != nil {
		return fmt.Errorf("cannot store %.60s: %w", value, err)
	}
	return nil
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

func integerBits(k mc.Kind) int { return 8 << (k - mc.TinyInt) }

func (e *encoder) integer(t *mc.Type, n int64) error {
	if spare := 64 - integerBits(t.Kind); n<<spare>>spare != n {
		return column.ErrRange
	}
	if n < mc.MinBigInt {
		return errBigIntMin
	}
	e.record.Int(n)
	return nil
}

func (e *encoder) text(t *mc.Type, text []byte) error {
	if t.Length > 0 && len(text) > t.Length && utf8.RuneCount(text) > t.Length {
		return fmt.Errorf("it has %d characters", utf8.RuneCount(text))
	}
	e.record.Bytes(text)
	return nil
}

func (e *encoder) decimal(t *mc.Type, text []byte) (err error) {
	n, ok := column.ParseNumber(text)
	if !ok {
		return errNotNumber
	}
	e.digits, err = n.Round(t.Scale, e.rounding).AppendFixed(e.digits[:0], t.Precision, t.Scale)
	if errors.Is(err, column.ErrFraction) {
		return errDigits
	}
	e.record.Bytes(e.digits)
	return err
}

// floatText takes a number if the nearest float has the same digits, as far as they were written.
func (e *encoder) floatText(t *mc.Type, text []byte) error {
	if f, ok := plainDouble(text); ok && t.Kind == mc.Double {
		e.record.Double(f)
		return nil
	}
	bits := 64
	if t.Kind == mc.Float {
		bits = 32
	}
	f, err := column.ParseFloat(text, bits)
	if err != nil {
		return err
	}
	if e.rounding == column.Unnecessary && !column.KeepsDigits(text, f, bits) {
		return errDigits
	}
	return e.float(t, f)
}

// float refuses what is not finite: how the service takes that is unknown, and no reply names a row.
func (e *encoder) float(t *mc.Type, f float64) error {
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return errNotFinite
	case t.Kind == mc.Float:
		e.record.Float(float32(f))
	default:
		e.record.Double(f)
	}
	return nil
}
