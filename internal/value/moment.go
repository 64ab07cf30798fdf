package value

import (
	"fmt"
	"time"
)

// A Moment is a time as the data gave it: a wall clock, or an instant. A TimeRule makes either of it.
type Moment struct {
	seconds int64 // since 1970, as if the clock were UTC's
	nanos   int32
	offset  int32 // seconds east of UTC, if the form is withOffset
	form    form
}

type form uint8

const (
	wallClock  form = iota
	wholeDay        // a date with no time of day
	withOffset      // an instant, as a wall clock and its offset
	epoch           // an instant, as a count
)

// Unix returns the Moment of an instant that came as a count, and so names no zone.
func Unix(seconds, nanos int64) Moment {
	t := time.Unix(seconds, nanos)
	return Moment{seconds: t.Unix(), nanos: int32(t.Nanosecond()), form: epoch}
}

func (m *Moment) add(sinceMidnight time.Duration) {
	m.seconds, m.nanos = m.seconds+int64(sinceMidnight/time.Second), int32(sinceMidnight%time.Second)
}

// IsInstant reports whether the moment is the same in every zone.
func (m Moment) IsInstant() bool { return m.form >= withOffset }

// AsWallClock returns the wall clock that AsWritten shows, as a moment in no zone.
func (m Moment) AsWallClock() Moment { return Moment{seconds: m.seconds, nanos: m.nanos} }

// AsWritten returns the wall clock in the text, whatever its offset, as a time in UTC.
func (m Moment) AsWritten() time.Time { return m.minus(0) }

func (m Moment) minus(offset int) time.Time {
	return time.Unix(m.seconds-int64(offset), int64(m.nanos)).UTC()
}

// Wall returns the wall clock in zone, as a time in UTC. A moment that is a wall clock stays as it is.
func (m Moment) Wall(zone *time.Location) time.Time {
	if zone == time.UTC || !m.IsInstant() {
		return m.minus(int(m.offset))
	}
	return m.minus(int(m.offset) - offsetAt(m.seconds-int64(m.offset), zone))
}

// Instant returns the instant, in UTC, reading a wall clock in zone. It refuses one that the zone's clocks
// skip or show twice, where the time package would guess. A date alone is the first instant of its day.
func (m Moment) Instant(zone *time.Location) (time.Time, error) {
	if zone == time.UTC || m.IsInstant() {
		return m.minus(int(m.offset)), nil
	}
	before, after := offsetAt(m.seconds-SecondsPerDay, zone), offsetAt(m.seconds+SecondsPerDay, zone)
	if before == after {
		return m.minus(before), nil
	}
	first, second := m.minus(before), m.minus(after)
	firstFits, secondFits := offsetAt(first.Unix(), zone) == before, offsetAt(second.Unix(), zone) == after
	switch {
	case secondFits && !firstFits:
		return second, nil
	case firstFits && !secondFits, m.form == wholeDay:
		return first, nil
	case firstFits:
		return first, &DaylightError{Zone: zone, Instants: []time.Time{first.In(zone), second.In(zone)}}
	}
	return first, &DaylightError{Zone: zone}
}

func offsetAt(seconds int64, zone *time.Location) int {
	_, offset := time.Unix(seconds, 0).In(zone).Zone()
	return offset
}

// A DaylightError is about a wall clock that a zone skips or repeats.
type DaylightError struct {
	Zone     *time.Location
	Instants []time.Time // that it could mean: none, or two
}

func (e *DaylightError) Error() string {
	if len(e.Instants) == 0 {
		return fmt.Sprintf("the clocks of %s skip that time", e.Zone)
	}
	return fmt.Sprintf("the clocks of %s show that time twice; write %s or %s",
		e.Zone, e.Instants[0].Format(time.RFC3339Nano), e.Instants[1].Format(time.RFC3339Nano))
}
