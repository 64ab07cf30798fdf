package column

import (
	"bytes"
	"errors"
	"time"
)

var (
	errTimestamp = errors.New("expected a date such as 2019-04-16, 2019/04/16 or 20190416, perhaps with a time, or epoch milliseconds")
	errClock     = errors.New("expected a time such as 14:30:00 or 14:30:00.250")
	errCalendar  = errors.New("there is no such date or time")
	errShortDate = errors.New("it is not yyyyMMdd, and has too few digits for epoch milliseconds")
)

// ParseDated reads the text of a value whose declared kind HasDate, as ParseTimestamp does. A JSON
// number is epoch milliseconds, unless it has the look of yyyyMMdd or yyyyMMddHHmmss.
func ParseDated(text []byte, isNumber bool, kind Kind, loc *time.Location) (t time.Time, err error) {
	if isNumber && !isCompact(text, kind) {
		t, err = ParseEpoch(text)
	} else {
		t, err = ParseTimestamp(text, loc)
	}
	// The first tests keep the last off the common path.
	if err == nil && kind == Date && max(t.Unix(), -t.Unix()) < 100_000 && isShortDate(text) {
		err = errShortDate
	}
	return t, err
}

// isCompact reports whether a JSON number is yyyyMMdd or yyyyMMddHHmmss rather than epoch
// milliseconds, as which it would be in the first two days of 1970 or after the year 2286.
func isCompact(number []byte, kind Kind) bool {
	if len(number) != 8 && len(number) != 14 {
		return false
	}
	switch _, rest := cutDigits(number); {
	case len(rest) > 0:
		return false
	case len(number) == 8:
		const secondMidnight = "86400000" // the one date that has 8 digits as milliseconds
		return kind == Date && string(number) != secondMidnight
	case string(number[:2]) == "19" || string(number[:2]) == "20":
		return true // so 20190231000000 is a mistake, and no time in the year 2609
	}
	_, err := anyTime(number, time.UTC)
	return err == nil
}

// isShortDate reports whether a date is a number such as 2019, 2019.04, a count of days or
// 20190416.0, which as milliseconds would quietly become a day next to the start of 1970.
func isShortDate(text []byte) bool {
	const compact = int64(len("yyyyMMdd"))
	n, _ := ParseNumber(text)
	return n.digits() > 0 && (n.point < compact || n.point == compact && !n.negative && int64(len(text)) > compact)
}

// ParseTimestamp reads a date with an optional time and zone: RFC 3339, 2019-04-16 14:30:00 (also
// with / or . in the date), 20190416, 20190416143000, 2019年04月16日 14时30分00秒, or epoch
// milliseconds. Text without a zone is read in loc.
func ParseTimestamp(text []byte, loc *time.Location) (time.Time, error) {
	if t, ok := plainTime(text, loc); ok {
		return t, nil
	}
	return anyTime(text, loc)
}

// plainTime is the fast way to read the usual spellings: 2019-04-16T09:30:00 or
// the same with a space, then perhaps a fraction, then perhaps Z.
func plainTime(text []byte, loc *time.Location) (time.Time, bool) {
	if len(text) < 19 || text[4] != '-' || text[7] != '-' || text[10] != 'T' && text[10] != ' ' || text[13] != ':' || text[16] != ':' {
		return time.Time{}, false
	}
	rest, nanos := text[19:], 0
	if n := len(rest) - 1; n >= 0 && rest[n] == 'Z' {
		loc, rest = time.UTC, rest[:n]
	}
	if len(rest) > 0 {
		if rest[0] != '.' || len(rest) == 1 || len(rest) > 10 {
			return time.Time{}, false
		}
		for _, c := range rest[1:] {
			if c -= '0'; c > 9 {
				return time.Time{}, false
			}
			nanos = nanos*10 + int(c)
		}
		for range 10 - len(rest) {
			nanos *= 10
		}
	}
	century, year, month, day := pair(text[0], text[1]), pair(text[2], text[3]), pair(text[5], text[6]), pair(text[8], text[9])
	hour, minute, second := pair(text[11], text[12]), pair(text[14], text[15]), pair(text[17], text[18])
	if century > 99 || year > 99 || month < 1 || month > 12 || day < 1 || hour > 23 || minute > 59 || second > 59 {
		return time.Time{}, false
	}
	at := time.Date(century*100+year, time.Month(month), day, hour, minute, second, nanos, loc)
	return at, day <= 28 || at.Day() == day
}

// pair reads two digits, and gives 100 for anything else.
func pair(tens, ones byte) int {
	if tens, ones = tens-'0', ones-'0'; tens > 9 || ones > 9 {
		return 100
	}
	return int(tens)*10 + int(ones)
}

func anyTime(text []byte, loc *time.Location) (time.Time, error) {
	if digits, rest := cutDigits(text); len(rest) > 0 || len(digits) != 8 && len(digits) != 14 {
		if _, ok := ParseNumber(text); ok {
			return ParseEpoch(text)
		}
	}
	s := timeScanner{rest: text}
	year, month, day := s.date()
	var clock time.Duration
	if len(s.rest) > 0 {
		_ = s.take("T") || s.take("t") || s.take(" ")
		clock = s.clock()
		loc = s.zone(loc)
	}
	if s.malformed || len(s.rest) > 0 {
		return time.Time{}, errTimestamp
	}
	if s.impossible || month < 1 || month > 12 || time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() != day {
		return time.Time{}, errCalendar
	}
	return time.Date(year, time.Month(month), day, 0, 0, int(clock/time.Second), int(clock%time.Second), loc), nil
}

// ParseEpoch reads milliseconds since 1970, with up to six digits after the point.
func ParseEpoch(text []byte) (time.Time, error) {
	n, ok := ParseNumber(text)
	if !ok {
		return time.Time{}, errTimestamp
	}
	seconds, nanos, err := n.Shift(-3).Seconds()
	t := time.Unix(seconds, nanos).UTC()
	if err == nil && !hasFourDigitYear(t.Unix()) {
		err = ErrRange
	}
	return t, err
}

// Seconds splits a number with up to nine digits after the point. Both parts have its sign.
func (n Number) Seconds() (seconds, nanos int64, err error) {
	if n.point > 18 {
		return 0, 0, ErrRange
	}
	if n.digits()-n.point > 9 {
		return 0, 0, ErrFraction
	}
	for i := range n.point {
		seconds = seconds*10 + int64(n.digit(i)-'0')
	}
	for i := range int64(9) {
		nanos = nanos*10 + int64(n.digit(n.point+i)-'0')
	}
	return seconds * int64(n.sign()), nanos * int64(n.sign()), nil
}

// ParseClock reads a time of day, as the time since midnight.
func ParseClock(text []byte) (time.Duration, error) {
	s := timeScanner{rest: text}
	clock := s.clock()
	if s.malformed || len(s.rest) > 0 || bytes.IndexByte(text, ':') < 0 && !bytes.Contains(text, []byte("时")) {
		return 0, errClock
	}
	if s.impossible {
		return 0, errCalendar
	}
	return clock, nil
}

type timeScanner struct {
	rest                  []byte
	malformed, impossible bool
}

func (s *timeScanner) take(token string) (found bool) {
	s.rest, found = bytes.CutPrefix(s.rest, []byte(token))
	return found
}

func (s *timeScanner) need(token string) { s.malformed = !s.take(token) || s.malformed }

// number reads between fewest and most digits.
func (s *timeScanner) number(fewest, most int) (n int) {
	digits, _ := cutDigits(s.rest[:min(most, len(s.rest))])
	for _, c := range digits {
		n = n*10 + int(c-'0')
	}
	s.rest, s.malformed = s.rest[len(digits):], s.malformed || len(digits) < fewest
	return n
}

func (s *timeScanner) date() (year, month, day int) {
	year = s.number(4, 4)
	for _, marks := range [...][3]string{{"-", "-"}, {"/", "/"}, {".", "."}, {"年", "月", "日"}} {
		if s.take(marks[0]) {
			month = s.number(1, 2)
			s.need(marks[1])
			day = s.number(1, 2)
			s.need(marks[2])
			return year, month, day
		}
	}
	return year, s.number(2, 2), s.number(2, 2)
}

func (s *timeScanner) clock() time.Duration {
	var minute, second, nanos int
	hour := s.number(1, 2)
	switch {
	case s.take(":"):
		if minute = s.number(2, 2); s.take(":") {
			second = s.number(2, 2)
		}
	case s.take("时"):
		minute = s.number(1, 2)
		s.need("分")
		second = s.number(1, 2)
		s.need("秒")
	default:
		minute, second = s.number(2, 2), s.number(2, 2)
	}
	if s.take(".") {
		before := len(s.rest)
		nanos = s.number(1, 9)
		for range 9 - (before - len(s.rest)) {
			nanos *= 10
		}
	}
	s.impossible = hour > 23 || minute > 59 || second > 59
	return time.Duration((hour*60+minute)*60+second)*time.Second + time.Duration(nanos)
}

func (s *timeScanner) zone(otherwise *time.Location) *time.Location {
	if len(s.rest) == 0 {
		return otherwise
	}
	if s.take(" "); s.take("Z") || s.take("z") || s.take("UTC") {
		return time.UTC
	}
	sign := 1
	if s.take("-") {
		sign = -1
	} else {
		s.need("+")
	}
	hours, minutes := s.number(2, 2), 0
	if s.take(":") || len(s.rest) > 0 {
		minutes = s.number(2, 2)
	}
	s.impossible = s.impossible || hours > 23 || minutes > 59
	return time.FixedZone("", sign*(hours*60+minutes)*60)
}
