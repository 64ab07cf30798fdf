package value

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

// A Pattern is a Java date pattern, such as dd/MM/yyyy HH:mm. Its letters mean what they do to
// DateTimeFormatter, and names are English.
type Pattern struct {
	// Lenient makes Parse take what SimpleDateFormat takes too, as DataWorks jobs need: one digit
	// for HH, 00 for hh, and a fraction that the pattern lacks, which is dropped.
	Lenient bool

	text     string
	parts    []patternPart
	present  [fieldCount]bool
	mismatch error
}

// A patternPart is literal text, or a run of one letter.
type patternPart struct {
	field field
	text  string
}

type field uint8

const (
	fieldLiteral field = iota
	fieldYear
	fieldMonth
	fieldDay
	fieldDayOfYear
	fieldWeekday
	fieldHour
	fieldHour12
	fieldHalfDay
	fieldMinute
	fieldSecond
	fieldFraction
	fieldOffset
	fieldCount
)

var patternLetters = map[byte]struct {
	field   field
	longest int
}{
	'y': {fieldYear, 4}, 'u': {fieldYear, 4}, 'M': {fieldMonth, 4}, 'd': {fieldDay, 2}, 'D': {fieldDayOfYear, 3}, 'E': {fieldWeekday, 4},
	'H': {fieldHour, 2}, 'h': {fieldHour12, 2}, 'a': {fieldHalfDay, 1}, 'm': {fieldMinute, 2}, 's': {fieldSecond, 2},
	'S': {fieldFraction, 9}, 'X': {fieldOffset, 3}, 'x': {fieldOffset, 3}, 'Z': {fieldOffset, 3},
}

// ParsePattern reads a pattern. Letters that stand for themselves are in single quotes.
func ParsePattern(text string) (*Pattern, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("a date pattern is not UTF-8")
	}
	p := &Pattern{text: text, mismatch: fmt.Errorf("it does not match the pattern %s", text)}
	quoted := false
	for text != "" {
		c, part := text[0], patternPart{text: text[:1]}
		switch {
		case strings.HasPrefix(text, "''"):
			text = text[1:]
		case c == '\'':
			quoted, text = !quoted, text[1:]
			continue
		case !quoted && c|0x20 >= 'a' && c|0x20 <= 'z':
			letter := patternLetters[c]
			part = patternPart{letter.field, text[:len(text)-len(strings.TrimLeft(text, part.text))]}
			if c == 'Y' {
				return nil, fmt.Errorf("%q in a date pattern is not supported: it is the year of the week, and yyyy is the calendar's", part.text)
			}
			if len(part.text) > letter.longest {
				return nil, fmt.Errorf("%q in a date pattern is not supported", part.text)
			}
		}
		p.parts, p.present[part.field] = append(p.parts, part), true
		text = text[len(part.text):]
	}
	if quoted {
		return nil, errors.New("a date pattern lacks a closing quote")
	}
	return p, nil
}

func (p *Pattern) has(f field) bool { return p.present[f] }

// checkFor refuses a pattern that would give a column of this kind wrong values, as the usual slips do.
func (p *Pattern) checkFor(kind Kind) error {
	hasHour := p.has(fieldHour) || p.has(fieldHour12)
	switch {
	case p.present == [fieldCount]bool{fieldLiteral: p.has(fieldLiteral)}:
		return errors.New("a date pattern needs letters, as in yyyy-MM-dd")
	case kind.HasDate() && !p.has(fieldYear):
		return errors.New("the pattern has no year (yyyy)")
	case kind == Time && (!hasHour || p.has(fieldOffset)):
		return errors.New("the pattern of a time needs an hour (HH), and takes no offset")
	case p.has(fieldMinute) && !hasHour && (p.has(fieldYear) || p.has(fieldDay)):
		return errors.New("the pattern has minutes (mm) but no hour; the month is MM")
	case p.has(fieldMonth) && hasHour && p.has(fieldSecond) && !p.has(fieldMinute):
		return errors.New("the pattern has seconds but no minutes (mm); MM is the month")
	case p.has(fieldDayOfYear) && p.has(fieldMonth) && !p.has(fieldDay):
		return errors.New("the letter D in a pattern is the day of the year; the day of the month is dd")
	case p.has(fieldHour12) && !p.has(fieldHalfDay):
		return errors.New("hh in a pattern is the hour from 1 to 12, and needs a for AM or PM; the hour from 0 to 23 is HH")
	case kind.HasDate() && p.has(fieldDay) && !p.has(fieldMonth):
		return errors.New("the pattern has a day but no month (MM)")
	}
	return nil
}

// Append appends a time as its own location shows it.
func (p *Pattern) Append(dst []byte, t time.Time) []byte {
	fields := fieldsOf(t)
	for _, part := range p.parts {
		n, width := fields[part.field], len(part.text)
		switch names := part.names(); {
		case part.field == fieldLiteral:
			dst = append(dst, part.text...)
		case names != nil:
			dst = append(dst, part.shorten(names[n])...)
		case part.field == fieldOffset:
			dst = part.appendOffset(dst, n)
		case part.field == fieldFraction:
			dst = appendPadded(dst, n, 9)[:len(dst)+width]
		case part.field == fieldYear && width == 2:
			dst = appendPadded(dst, n%100, 2)
		default:
			dst = appendPadded(dst, n, width)
		}
	}
	return dst
}

func fieldsOf(t time.Time) [fieldCount]int {
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	_, offset := t.Zone()
	return [...]int{
		fieldYear: year, fieldMonth: int(month), fieldDay: day, fieldDayOfYear: t.YearDay(), fieldWeekday: int(t.Weekday()),
		fieldHour: hour, fieldHour12: (hour+11)%12 + 1, fieldHalfDay: hour / 12, fieldMinute: minute, fieldSecond: second,
		fieldFraction: t.Nanosecond(), fieldOffset: offset,
	}
}

var (
	monthNames   = strings.Split(",January,February,March,April,May,June,July,August,September,October,November,December", ",")
	weekdayNames = strings.Split("Sunday,Monday,Tuesday,Wednesday,Thursday,Friday,Saturday", ",")
	halfDayNames = []string{"AM", "PM"}
)

// names returns the words for a field's values, or nil if it is written in digits.
func (part patternPart) names() []string {
	switch {
	case part.field == fieldMonth && len(part.text) > 2:
		return monthNames
	case part.field == fieldWeekday:
		return weekdayNames
	case part.field == fieldHalfDay:
		return halfDayNames
	}
	return nil
}

func (part patternPart) shorten(name string) string {
	if len(part.text) < 4 && len(name) > 3 {
		return name[:3]
	}
	return name
}

func (part patternPart) appendOffset(dst []byte, offset int) []byte {
	letter, width, sign := part.text[0], len(part.text), byte('+')
	if offset == 0 && letter == 'X' {
		return append(dst, 'Z')
	}
	if offset < 0 {
		sign, offset = '-', -offset
	}
	dst = appendPair(append(dst, sign), offset/3600)
	switch {
	case letter == 'Z':
	case width == 3:
		dst = append(dst, ':')
	case width == 1 && offset%3600 == 0:
		return dst
	}
	return appendPair(dst, offset/60%60)
}

var leadingFraction = regexp.MustCompile(`^[.,]\d+`)

// Parse reads text that matches the whole pattern. A field that the pattern lacks is as in 1970-01-01 00:00:00.
func (p *Pattern) Parse(text []byte) (Moment, error) {
	s := timeScanner{rest: text}
	fields := [fieldCount]int{fieldYear: 1970, fieldMonth: 1, fieldDay: 1}
	var seen [fieldCount]bool
	for _, part := range p.parts {
		if p.Lenient && part.field == fieldHour {
			part.text = "H"
		}
		n := part.scan(&s)
		if p.Lenient && part.field == fieldSecond && !p.has(fieldFraction) {
			s.rest = s.rest[len(leadingFraction.Find(s.rest)):]
		}
		s.malformed = s.malformed || seen[part.field] && fields[part.field] != n
		fields[part.field], seen[part.field] = n, true
	}
	m := Moment{seconds: s.midnight(fields[fieldYear], fields[fieldMonth], fields[fieldDay]), offset: int32(fields[fieldOffset])}
	if p.has(fieldDayOfYear) && !p.has(fieldDay) {
		m.seconds += int64(fields[fieldDayOfYear]-1) * SecondsPerDay
	}
	hour := fields[fieldHour]
	if p.has(fieldHour12) && !p.has(fieldHour) {
		hour = fields[fieldHour12]
		if p.has(fieldHalfDay) {
			hour = hour%12 + 12*fields[fieldHalfDay]
		}
	}
	m.add(s.sinceMidnight(hour, fields[fieldMinute], fields[fieldSecond], fields[fieldFraction]))
	if p.Lenient && fields[fieldHour12] == 0 {
		fields[fieldHour12] = 12
	}
	// Each field must be true of the result: a Monday, the 13th hour of 12 and the 366th day may not be.
	for f, actual := range fieldsOf(m.AsWritten()) {
		if seen[f] && field(f) != fieldOffset {
			s.check("field", fields[f], actual, actual)
		}
	}
	switch {
	case p.has(fieldOffset):
		m.form = withOffset
	case !p.has(fieldHour) && !p.has(fieldHour12):
		m.form = wholeDay
	}
	return m, s.finish(p.mismatch)
}

func (part patternPart) scan(s *timeScanner) int {
	width := len(part.text)
	switch names := part.names(); {
	case part.field == fieldLiteral:
		s.need(part.text)
		return 0
	case names != nil:
		for i, name := range names {
			name = part.shorten(name)
			if name != "" && len(s.rest) >= len(name) && bytes.EqualFold(s.rest[:len(name)], []byte(name)) {
				s.rest = s.rest[len(name):]
				return i
			}
		}
		s.malformed = true
		return 0
	case part.field == fieldOffset:
		return int(s.offset())
	case part.field == fieldFraction:
		return s.fraction(width, width)
	case part.field == fieldYear && width == 2: // 1969 to 2068, as in POSIX
		return (s.number(2, 2)+31)%100 + 1969
	case part.field == fieldYear:
		return s.number(4, 4)
	case part.field == fieldDayOfYear:
		return s.number(width, 3)
	}
	return s.number(width, 2)
}
