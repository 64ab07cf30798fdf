package value

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Rounding says what becomes of digits that do not fit. The modes are those of Java's RoundingMode.
type Rounding int

// The modes. Unnecessary refuses to round.
const (
	Unnecessary Rounding = iota
	Up                   // away from zero
	Down
	Ceiling
	Floor
	HalfUp
	HalfDown
	HalfEven
)

// ParseRounding reads a mode's name, such as half_even, in any case.
func ParseRounding(name string) (Rounding, error) {
	names := []string{"unnecessary", "up", "down", "ceiling", "floor", "half_up", "half_down", "half_even"}
	i := slices.Index(names, strings.ToLower(name))
	if i < 0 {
		return 0, fmt.Errorf("%q is none of %s", name, strings.Join(names, ", "))
	}
	return Rounding(i), nil
}

// Round returns the number with at most scale digits after the point, or as it is if the mode is Unnecessary.
func (n Number) Round(scale int, mode Rounding) Number {
	keep := n.point + int64(scale)
	if keep >= n.digits() || mode == Unnecessary {
		return n
	}
	first, more := n.digit(keep), n.digits() > keep+1
	aboveHalf := first > '5' || first == '5' && more
	away := mode == Up || mode == Ceiling && !n.negative || mode == Floor && n.negative ||
		mode >= HalfUp && aboveHalf ||
		first == '5' && (mode == HalfUp || mode == HalfEven && n.digit(keep-1)%2 == 1)

	text := []byte("+0") // the zero takes a carry
	if n.negative {
		text[0] = '-'
	}
	for i := range keep {
		text = append(text, n.digit(i))
	}
	if away {
		i := len(text) - 1
		for ; text[i] == '9'; i-- {
			text[i] = '0'
		}
		text[i]++
	}
	rounded, _ := ParseNumber(strconv.AppendInt(append(text, 'e'), int64(-scale), 10))
	return rounded
}
