package value

import (
	"bytes"
	"errors"
	"time"
)

var (
	errTimestamp = errors.New("expected a date such as 2019-04-16, 2019/04/16 or 20190416, perhaps with a time, or epoch milliseconds")
	errClock     = errors.New("expected a time such as 14:30:00 or 14:30:00.250")
)

// A CalendarError names the field, such as day or hour, that is out of its range in a well-formed time.
type CalendarError string

func (CalendarError) Error() string { return "there is no such date or time" }

// ParseMoment reads a date with an optional time and offset: RFC 3339, 2019-04-16 14:30:00 (also with
// / or . in the date), 20190416, 20190416143000 or 2019年04月16日 14时30分00秒. It takes no epoch number.
func ParseMoment(text []byte) (Moment, error) {
	if m, ok := plainMoment(text); ok {
		return m, nil
	}
	if _, isNumber := ParseNumber(text); isNumber && !isCompact(text) {
		return Moment{}, errTimestamp
	}
	return scanMoment(text)
}

// isCompact reports whether text has the shape of yyyyMMdd or yyyyMMddHHmmss.
func isCompact(text []byte) bool {
	if len(text) != 8 && len(text) != 14 {
		return false
	}
	_, rest := cutDigits(text)
	return len(rest) == 0
}

// plainMoment is the fast way to read the usual spellings: 2019-04-16T09:30:00 or
// the same with a space, then perhaps a fraction, then perhaps Z.
func plainMoment(text []byte) (m Moment, ok bool) {
	if len(text) < 19 || text[4] != '-' || text[7] != '-' || text[10] != 'T' && text[10] != ' ' || text[13] != ':' || text[16] != ':' {
		return m, false
	}
	rest := text[19:]
	if n := len(rest) - 1; n >= 0 && rest[n] == 'Z' {
		m.form, rest = withOffset, rest[:n]
	}
	if len(rest) > 0 {
		if rest[0] != '.' || len(rest) == 1 || len(rest) > 10 {
			return m, false
		}
		for _, c := range rest[1:] {
			if c-'0' > 9 {
				return m, false
			}
			m.nanos = m.nanos*10 + int32(c-'0')
		}
		for range 10 - len(rest) {
			m.nanos *= 10
		}
	}
	century, year, month, day := pair(text[0], text[1]), pair(text[2], text[3]), pair(text[5], text[6]), pair(text[8], text[9])
	hour, minute, second := pair(text[11], text[12]), pair(text[14], text[15]), pair(text[17], text[18])
	if century > 99 || year > 99 || month < 1 || month > 12 || day < 1 || hour > 23 || minute > 59 || second > 59 {
		return m, false
	}
	year += century * 100
	m.seconds = daysSince1970(year, month, day)*SecondsPerDay + int64((hour*60+minute)*60+second)
	return m, day <= 28 || day <= daysIn(year, month)
}

// pair reads two digits, and gives 100 for anything else.
func pair(tens, ones byte) int {
	if tens-'0' > 9 || ones-'0' > 9 {
		return 100
	}
	return int(tens-'0')*10 + int(ones-'0')
}

// daysSince1970 takes a year from 0. It counts years from March, so that a leap day comes last, and
// from the year -400, so that no division is of a negative number.
func daysSince1970(year, month, day int) int64 {
	if month < 3 {
		year, month = year-1, month+12
	}
	year += 400
	const daysTo1970 = 865566
	return int64(year*365 + year/4 - year/100 + year/400 + (153*(month-3)+2)/5 + day - daysTo1970)
}

func daysIn(year, month int) int {
	return int(daysSince1970(year, month+1, 1) - daysSince1970(year, month, 1))
}

func scanMoment(text []byte) (Moment, error) {
	s := timeScanner{rest: text}
	m := Moment{seconds: s.midnight(s.date()), form: wholeDay}
	if len(s.rest) > 0 {
		_ = s.take("T") || s.take("t") || s.take(" ")
		m.form = wallClock
		m.add(s.clock())
	}
	if len(s.rest) > 0 {
		s.take(" ")
		m.form, m.offset = withOffset, s.offset()
	}
	return m, s.finish(errTimestamp)
}

// ParseClock reads a time of day, as the time since midnight.
func ParseClock(text []byte) (time.Duration, error) {
	s := timeScanner{rest: text, malformed: bytes.IndexByte(text, ':') < 0 && !bytes.Contains(text, []byte("时"))}
	clock := s.clock()
	return clock, s.finish(errClock)
}

type timeScanner struct {
	rest       []byte
	malformed  bool
	impossible CalendarError
}

// check notes the first field that is out of its range.
func (s *timeScanner) check(field CalendarError, n, lowest, highest int) {
	if s.impossible == "" && (n < lowest || n > highest) {
		s.impossible = field
	}
}

func (s *timeScanner) finish(malformed error) error {
	switch {
	case s.malformed || len(s.rest) > 0:
		return malformed
	case s.impossible != "":
		return s.impossible
	}
	return nil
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
		minute = s.number(2, 2)
		if s.take(":") {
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
	if s.take(".") || s.take(",") {
		nanos = s.fraction(1, 9)
	}
	return s.sinceMidnight(hour, minute, second, nanos)
}

// fraction reads the digits after a second's point, as nanoseconds.
func (s *timeScanner) fraction(fewest, most int) int {
	before := len(s.rest)
	nanos := s.number(fewest, most)
	for range 9 - (before - len(s.rest)) {
		nanos *= 10
	}
	return nanos
}

func (s *timeScanner) sinceMidnight(hour, minute, second, nanos int) time.Duration {
	s.check("hour", hour, 0, 23)
	s.check("minute", minute, 0, 59)
	s.check("second", second, 0, 59)
	return time.Duration((hour*60+minute)*60+second)*time.Second + time.Duration(nanos)
}

// midnight returns the start of a day, in seconds since 1970.
func (s *timeScanner) midnight(year, month, day int) int64 {
	s.check("month", month, 1, 12)
	s.check("day", day, 1, daysIn(year, month))
	return daysSince1970(year, month, day) * SecondsPerDay
}

// offset reads Z, UTC, +08, +0800 or +08:00, as seconds east of UTC.
func (s *timeScanner) offset() int32 {
	if s.take("Z") || s.take("z") || s.take("UTC") {
		return 0
	}
	sign := 1
	if s.take("-") {
		sign = -1
	} else {
		s.need("+")
	}
	hours, minutes := s.number(2, 2), 0
	if s.take(":") || len(s.rest) > 0 && s.rest[0]-'0' < 10 {
		minutes = s.number(2, 2)
	}
	s.check("offset", hours, 0, 23)
	s.check("offset", minutes, 0, 59)
	return int32(sign * (hours*60 + minutes) * 60)
}
