package value

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

var (
	errShortDate  = errors.New("it is not yyyyMMdd, and has too few digits for epoch milliseconds")
	errEpochRange = fmt.Errorf("%w as epoch milliseconds; another unit is declared as in timestamp(micros)", ErrRange)
)

// A TimeFormat is the unit or the pattern in brackets after a type's name, if it has one. It describes
// the input of a date, time or timestamp, and the output of a string or a bigint.
type TimeFormat struct {
	Unit    Unit
	Pattern *Pattern
}

// IsDeclared reports whether there is a unit or a pattern.
func (f TimeFormat) IsDeclared() bool { return f.Unit != 0 || f.Pattern != nil }

func parseTimeFormat(text string, kind Kind) (TimeFormat, error) {
	takesUnit, takesPattern := kind.HasDate() || kind == Time || kind == BigInt, kind.HasDate() || kind == Time || kind == String
	const units = "seconds, millis, micros or nanos"
	unit := slices.Index(unitNames[:], strings.ToLower(text))
	switch {
	case !takesUnit && !takesPattern:
		return TimeFormat{}, fmt.Errorf("%s takes nothing in brackets", kind)
	case unit > 0 && takesUnit:
		return TimeFormat{Unit: Unit(unit)}, nil
	case unit > 0:
		return TimeFormat{}, fmt.Errorf("%s takes a pattern, not a unit; a time as a number is bigint(%s)", kind, text)
	case !takesPattern:
		return TimeFormat{}, fmt.Errorf("the unit of %s is %s, not %q", kind, units, text)
	}
	pattern, err := ParsePattern(text)
	if err == nil {
		err = pattern.checkFor(kind)
	}
	if err != nil && takesUnit {
		err = fmt.Errorf("%s(%s) has neither a unit (%s) nor a usable pattern: %w", kind, text, units, err)
	}
	return TimeFormat{Pattern: pattern}, err
}

// A TimeRule reads one column's times, and converts them in the program's zone. The zero rule has no
// format, converts in UTC and never warns.
type TimeRule struct {
	TimeFormat
	settings *TimeSettings
	column   string
}

// Read reads a time for a column of this kind, from a string's content or from a JSON number.
func (r *TimeRule) Read(text []byte, isNumber bool, kind Kind) (Moment, error) {
	if r.Pattern != nil && kind.HasDate() {
		return r.Pattern.Parse(text)
	}
	if !isNumber {
		if m, ok := plainMoment(text); ok {
			return m, nil
		}
		if _, ok := ParseNumber(text); !ok {
			return scanMoment(text)
		}
	}
	if r.Unit != 0 && kind.HasDate() {
		return ParseEpoch(text, r.Unit)
	}
	if isCompact(text) && (!isNumber || r.takesAsCompact(text, kind)) {
		return scanMoment(text)
	}
	return r.readMillis(text, kind)
}

// takesAsCompact decides whether a JSON number of 8 or 14 digits is yyyyMMdd or yyyyMMddHHmmss. As
// milliseconds it would be in the first two days of 1970, or after the year 2286.
func (r *TimeRule) takesAsCompact(number []byte, kind Kind) bool {
	const secondMidnight = "86400000" // the one date that has 8 digits as milliseconds
	switch {
	case len(number) == 8 && kind == Date:
		return string(number) != secondMidnight
	case len(number) == 14 && isRecent(number):
		return true // so 20190231000000 is a mistake, and no time in the year 2609
	case len(number) == 8 && !isRecent(number):
		return false
	}
	if _, err := scanMoment(number); err != nil {
		return false
	}
	r.warnOfGuess(number, "yyyyMMddHHmmss"[:len(number)], "millis")
	return true
}

// isRecent reports whether digits start as the years 1900 to 2099 do.
func isRecent(digits []byte) bool {
	return bytes.HasPrefix(digits, []byte("19")) || bytes.HasPrefix(digits, []byte("20"))
}

// readMillis reads a number whose unit nobody declared.
func (r *TimeRule) readMillis(number []byte, kind Kind) (Moment, error) {
	const year = 365 * SecondsPerDay
	m, err := ParseEpoch(number, Millis)
	switch {
	case errors.Is(err, ErrRange):
		return m, errEpochRange
	case errors.Is(err, ErrNumber): // true or false
		return m, errTimestamp
	case err != nil, m.seconds == 0 && m.nanos == 0: // zero is the same in any unit
	case m.seconds < -year || m.seconds >= year:
		if len(number) == 12 && isRecent(number) && isMinute(number) {
			r.warnOfGuess(number, "epoch milliseconds", "yyyyMMddHHmm")
		}
	case kind == Date && isShortDate(number):
		return m, errShortDate
	case r.settings.claim(near1970):
		r.warnf("%.40s was read as epoch milliseconds, which is %s; if it counts seconds, declare it as %[3]s(seconds), and if not, as %[3]s(millis)",
			string(number), m.AsWritten().Format(time.RFC3339), declarable(kind))
	}
	return m, err
}

func declarable(kind Kind) Kind {
	if kind.HasDate() {
		return kind
	}
	return TimestampTZ
}

// isMinute reports whether digits are a valid yyyyMMddHHmm. As milliseconds they are in 1976.
func isMinute(digits []byte) bool {
	var room [14]byte
	_, err := scanMoment(append(append(room[:0], digits...), "00"...))
	return err == nil
}

// isShortDate reports whether a date is a number such as 2019, 2019.04, a count of days or
// 20190416.0, which as milliseconds would be a day next to the start of 1970.
func isShortDate(text []byte) bool {
	const compact = int64(len("yyyyMMdd"))
	n, _ := ParseNumber(text)
	return n.point < compact || n.point == compact && !n.negative && int64(len(text)) > compact
}

// ReadClock reads a time of day, as the time since midnight.
func (r *TimeRule) ReadClock(text []byte) (time.Duration, error) {
	if _, isNumber := ParseNumber(text); isNumber && r.Unit != 0 {
		m, err := ParseEpoch(text, r.Unit)
		if err == nil && (m.seconds < 0 || m.seconds >= SecondsPerDay) {
			err = ErrRange
		}
		return time.Duration(m.seconds)*time.Second + time.Duration(m.nanos), err
	}
	if r.Pattern == nil {
		return ParseClock(text)
	}
	m, err := r.Pattern.Parse(text)
	at := m.AsWritten()
	return at.Sub(at.Truncate(24 * time.Hour)), err
}

// Instant returns a moment as an instant, in UTC. See Moment.Instant.
func (r *TimeRule) Instant(m Moment) (time.Time, error) { return m.Instant(r.settings.Zone()) }

// Wall returns a moment as a wall clock, for an output that keeps no zone. See Moment.Wall.
func (r *TimeRule) Wall(m Moment) time.Time {
	r.warnOfDroppedZone(m, "the wall clock in UTC")
	return m.Wall(r.settings.Zone())
}

// Day returns the midnight of a moment's date, as a time in UTC. With no zone given, text with an
// offset keeps the date that it names.
func (r *TimeRule) Day(m Moment) time.Time {
	r.warnOfDroppedZone(m, "the date as written")
	wall := m.AsWritten()
	if r.settings.hasZone() {
		wall = m.Wall(r.settings.zone)
	}
	return wall.Truncate(24 * time.Hour)
}

func (r *TimeRule) appendPattern(dst []byte, m Moment) ([]byte, error) {
	var at time.Time
	if r.Pattern.has(fieldOffset) {
		instant, err := r.Instant(m)
		if err != nil {
			return dst, err
		}
		at = instant.In(r.settings.Zone())
	} else {
		at = r.Wall(m)
	}
	if year := at.Year(); year < 0 || year > 9999 {
		return dst, ErrRange
	}
	return r.Pattern.Append(dst, at), nil
}

func (r *TimeRule) warnOfDroppedZone(m Moment, kept string) {
	if m.form == withOffset && !r.settings.hasZone() && r.settings.claim(droppedZone) {
		written := m.minus(int(m.offset)).In(time.FixedZone("", int(m.offset)))
		r.warnf("the time zone of %s was dropped, leaving %s; --timezone or KPIPE_TIMEZONE chooses the zone, and the type timestamp_tz keeps the instant",
			written.Format(time.RFC3339Nano), kept)
	}
}

// warnOfGuess says once how a number with no declared unit was read, and names a unit or pattern to declare.
func (r *TimeRule) warnOfGuess(number []byte, guess, declared string) {
	if r.settings.claim(guessedUnit) {
		r.warnf("%.40s has no declared unit, and was read as %s; a type can declare a unit or a pattern, as in timestamp(%s)", string(number), guess, declared)
	}
}

func (r *TimeRule) warnf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if r.column != "" {
		message = "column " + r.column + ": " + message
	}
	r.settings.warnf("%s", message)
}
