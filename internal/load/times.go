package load

import (
	"errors"
	"fmt"
	"time"

	"kpipe/internal/column"
	mc "kpipe/internal/maxcompute"
)

const secondsPerDay = 24 * 60 * 60

// noZone marks a time that was written without a zone. Its reading is as if in UTC.
var noZone = time.FixedZone("none", 0)

// wallClock returns the time at which a clock in UTC shows what one in zone shows at t.
func wallClock(t time.Time, zone *time.Location) time.Time {
	if zone == time.UTC || t.Location() == noZone {
		return t
	}
	_, offset := t.In(zone).Zone()
	return t.Add(time.Duration(offset) * time.Second)
}

// inZone returns the instant that t stands for.
func inZone(t time.Time, zone *time.Location) (time.Time, error) {
	if t.Location() != noZone {
		return t, nil
	}
	if zone == time.UTC {
		return t.UTC(), nil
	}
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	at := time.Date(year, month, day, hour, minute, second, t.Nanosecond(), zone)
	if !wallClock(at, zone).Equal(t) {
		return at, fmt.Errorf("the clocks of %s skip that time", zone)
	}
	return at, nil
}

func (e *encoder) instant(text []byte) (time.Time, error) {
	at, err := column.ParseTimestamp(text, noZone)
	if err != nil {
		return at, err
	}
	return inZone(at, e.zone)
}

func checkYear(t time.Time) error {
	const year1, year10000 = -62135596800, 253402300800
	if s := t.Unix(); s < year1 || s >= year10000 {
		return errors.New("it is outside the years 1 to 9999")
	}
	return nil
}

// timeText writes a date or time from a string's text, or from a number of milliseconds.
func (e *encoder) timeText(t *mc.Type, text []byte, quoted bool) (err error) {
	var at time.Time
	if quoted {
		var ok bool
		if at, ok = plainTime(text); !ok {
			at, err = column.ParseTimestamp(text, noZone)
		}
	} else if ms, ok := plainInt(text); ok {
		at = time.UnixMilli(ms)
	} else {
		at, err = column.ParseEpoch(text)
	}
	if err != nil {
		return err
	}
	return e.time(t, at)
}

// plainTime is the fast way to read the usual spellings: 2019-04-16T09:30:00 or
// the same with a space, then perhaps a fraction, then perhaps Z.
func plainTime(text []byte) (time.Time, bool) {
	if len(text) < 19 || text[4] != '-' || text[7] != '-' || text[10] != 'T' && text[10] != ' ' || text[13] != ':' || text[16] != ':' {
		return time.Time{}, false
	}
	ok := true
	number := func(digits []byte) (n int) {
		for _, c := range digits {
			n, ok = n*10+int(c-'0'), ok && c-'0' < 10
		}
		return n
	}
	zone, rest, nanos := noZone, text[19:], 0
	if n := len(rest) - 1; n >= 0 && rest[n] == 'Z' {
		zone, rest = time.UTC, rest[:n]
	}
	if len(rest) > 0 {
		if rest[0] != '.' || len(rest) == 1 || len(rest) > 10 {
			return time.Time{}, false
		}
		nanos = number(rest[1:])
		for range 10 - len(rest) {
			nanos *= 10
		}
	}
	month, day, hour, minute, second := number(text[5:7]), number(text[8:10]), number(text[11:13]), number(text[14:16]), number(text[17:19])
	at := time.Date(number(text[:4]), time.Month(month), day, hour, minute, second, nanos, zone)
	return at, ok && 1 <= month && month <= 12 && 1 <= day && hour < 24 && minute < 60 && second < 60 && (day <= 28 || at.Day() == day)
}

// time writes an instant, or a reading in noZone. DATE and TIMESTAMP_NTZ store
// the wall clock in --timezone; DATETIME and TIMESTAMP store the instant.
func (e *encoder) time(t *mc.Type, at time.Time) (err error) {
	wall := wallClock(at, e.zone)
	if e.minTime != nil && wall.Before(*e.minTime) {
		return errors.New("it is before --min-time")
	}
	if e.maxTime != nil && wall.After(*e.maxTime) {
		return errors.New("it is after --max-time")
	}
	if t.Kind == mc.Date || t.Kind == mc.TimestampNTZ {
		at = wall
	} else if at, err = inZone(at, e.zone); err != nil {
		return err
	}
	if e.timePrecision > time.Nanosecond {
		at = at.Add(wall.Truncate(e.timePrecision).Sub(wall))
	}
	if err := checkYear(at); err != nil {
		return err
	}
	switch seconds, nanos := at.Unix(), at.Nanosecond(); t.Kind {
	case mc.Date:
		if seconds%secondsPerDay != 0 || nanos != 0 {
			return errors.New("its time of day would be lost; --time-precision days allows that")
		}
		e.record.Int(seconds / secondsPerDay)
	case mc.DateTime:
		if nanos%1e6 != 0 {
			return errors.New("digits after the milliseconds would be lost; --time-precision millis allows that")
		}
		e.record.Int(at.UnixMilli())
	default:
		e.record.Timestamp(seconds, int32(nanos))
	}
	return nil
}
