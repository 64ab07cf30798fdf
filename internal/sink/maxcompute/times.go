package mcsink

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
		at, err = column.ParseTimestamp(text, noZone)
	} else if ms, notWhole := column.ParseInt(text, 64); notWhole == nil {
		at = time.UnixMilli(ms)
	} else {
		at, err = column.ParseEpoch(text)
	}
	if err != nil {
		return err
	}
	return e.time(t, at)
}

// storedTime returns what a column keeps of an instant, or of a reading in noZone. DATE and
// TIMESTAMP_NTZ store the wall clock in --timezone; DATETIME and TIMESTAMP store the instant.
func (c *config) storedTime(kind mc.Kind, at time.Time) (_ time.Time, err error) {
	wall := wallClock(at, c.zone)
	if c.minTime != nil && wall.Before(*c.minTime) {
		return at, errors.New("it is before --min-time")
	}
	if c.maxTime != nil && wall.After(*c.maxTime) {
		return at, errors.New("it is after --max-time")
	}
	if kind == mc.Date || kind == mc.TimestampNTZ {
		at = wall
	} else if at, err = inZone(at, c.zone); err != nil {
		return at, err
	}
	if c.timePrecision > time.Nanosecond {
		at = at.Add(wall.Truncate(c.timePrecision).Sub(wall))
	}
	return at, checkYear(at)
}

func (e *encoder) time(t *mc.Type, at time.Time) error {
	at, err := e.storedTime(t.Kind, at)
	if err != nil {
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
