package value

import (
	"strconv"
	"time"
)

// A Unit is what a number counts since 1970. The zero Unit is none.
type Unit uint8

// The units.
const (
	Seconds Unit = iota + 1
	Millis
	Micros
	Nanos
)

var unitNames = [...]string{Seconds: "seconds", Millis: "millis", Micros: "micros", Nanos: "nanos"}

func (u Unit) String() string { return unitNames[u] }

func (u Unit) perSecond() int64 {
	return [...]int64{Seconds: 1, Millis: 1e3, Micros: 1e6, Nanos: 1e9}[u]
}

// ParseEpoch reads a count of units since 1970, which may have a fraction down to nanoseconds.
func ParseEpoch(text []byte, unit Unit) (Moment, error) {
	var seconds, nanos int64
	if n, ok := plainInt(text); ok && unit == Millis {
		seconds, nanos = n/1e3, n%1e3*1e6
	} else {
		n, ok := ParseNumber(text)
		if !ok {
			return Moment{}, ErrNumber
		}
		var err error
		if seconds, nanos, err = n.Shift(-3 * int(unit-Seconds)).Seconds(); err != nil {
			return Moment{}, err
		}
	}
	m := Unix(seconds, nanos)
	if !hasFourDigitYear(m.seconds) {
		return m, ErrRange
	}
	return m, nil
}

// Count returns the whole units from 1970 to an instant, rounded towards the past.
func (u Unit) Count(t time.Time) (int64, error) {
	count := t.Unix()*u.perSecond() + int64(t.Nanosecond())/(1e9/u.perSecond())
	if u == Nanos && !time.Unix(0, count).Equal(t) {
		return 0, ErrRange
	}
	return count, nil
}

// Split returns a count as whole seconds, rounded towards the past, and the nanoseconds after them.
func (u Unit) Split(count int64) (seconds, nanos int64) {
	perSecond := u.perSecond()
	seconds, nanos = count/perSecond, count%perSecond*(1e9/perSecond)
	if nanos < 0 {
		return seconds - 1, nanos + 1e9
	}
	return seconds, nanos
}

// AppendMillis appends an instant as milliseconds since 1970, with six decimals if it is finer than that.
func AppendMillis(dst []byte, t time.Time) []byte {
	const million = 1_000_000
	millis, nanos := t.UnixMilli(), int64(t.Nanosecond()%million)
	if nanos == 0 {
		return strconv.AppendInt(dst, millis, 10)
	}
	if millis < 0 {
		dst, millis, nanos = append(dst, '-'), -millis-1, million-nanos
	}
	return appendPadded(append(strconv.AppendInt(dst, millis, 10), '.'), int(nanos), 6)
}

func appendPadded(dst []byte, n, width int) []byte {
	for limit := 10; width > 1; width, limit = width-1, limit*10 {
		if n < limit {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, int64(n), 10)
}
