package cdc

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/format"
	"kpipe/internal/format/typed"
	"kpipe/internal/value"
)

// appendSpelled converts a value, and knows the producers' own spellings of times. The message may
// have declared the column's SQL type.
func appendSpelled(dst, raw []byte, sqlType string, t *value.Type) ([]byte, error) {
	if !t.Kind.HasDate() || t.IsDeclared() {
		return format.AppendPayloadAs(t, dst, raw)
	}
	text := typed.Bare(raw)
	if whole, _, _ := bytes.Cut(text, []byte(".")); strings.EqualFold(baseName(sqlType), "timestamp") && len(whole) <= 10 {
		if m, err := value.ParseEpoch(text, value.Seconds); err == nil { // OceanBase's migration service
			return t.AppendMoment(dst, m)
		}
	}
	const dateLength = len("2019-04-16")
	if raw[0] != '"' || len(text) <= dateLength {
		return format.AppendPayloadAs(t, dst, raw)
	}
	if text[dateLength] == ':' { // GoldenGate's 2019-04-16:14:30:00
		raw = slices.Clone(raw)
		raw[1+dateLength] = ' '
		text = typed.Bare(raw)
	}
	if space := bytes.LastIndexByte(text, ' '); space > dateLength && bytes.IndexByte(text[space:], '/') > 0 {
		m, err := inRegion(text[:space], strings.ReplaceAll(string(text[space+1:]), `\/`, "/"))
		if err != nil {
			return dst, fmt.Errorf("cannot read %.60s as %s: %w", raw, t, err)
		}
		return t.AppendMoment(dst, m)
	}
	return t.Append(dst, raw)
}

// regions holds the zones that were found, by name. There are only some hundreds.
var regions sync.Map

// inRegion reads a wall clock that is followed by the name of its zone, as Oracle has them.
func inRegion(wall []byte, name string) (value.Moment, error) {
	zone, known := regions.Load(name)
	if !known {
		found, err := app.ParseZone(name)
		if err != nil {
			return value.Moment{}, err
		}
		zone, _ = regions.LoadOrStore(name, found)
	}
	m, err := value.ParseMoment(wall)
	if err != nil {
		return m, err
	}
	at, err := m.Instant(zone.(*time.Location))
	if err != nil {
		return m, err
	}
	return value.ParseMoment(at.In(zone.(*time.Location)).AppendFormat(nil, time.RFC3339Nano))
}

// unitGuesses holds the unit of each timestamp column that neither a message nor a flag declares.
// The first value that tells the unit decides for its column.
type unitGuesses struct {
	warnf func(format string, args ...any)

	mu     sync.Mutex
	units  map[string]value.Unit // by table and column
	warned bool
}

const (
	maxGuesses  = 100_000
	declareUnit = "declare its unit, as in timestamp(millis) or timestamp(micros)"
)

// append reads a count to a wall clock, as if that were UTC's.
func (g *unitGuesses) append(dst []byte, column string, number []byte, t *value.Type) ([]byte, error) {
	unit, err := t.Unit, error(nil)
	if unit == 0 || !t.Kind.HasDate() {
		unit, err = g.unitOf(column, number)
	}
	var m value.Moment
	if err == nil {
		m, err = value.ParseEpoch(number, unit)
	}
	if err == nil {
		dst, err = t.AppendMoment(dst, m.AsWallClock())
	}
	if err != nil {
		return dst, fmt.Errorf("cannot read %.60s as %s: %w", number, t, err)
	}
	return dst, nil
}

func (g *unitGuesses) unitOf(column string, number []byte) (value.Unit, error) {
	unit, at, err := coarsestUnit(number)
	if err != nil || at.Equal(time.Unix(0, 0)) {
		return unit, err
	}
	// A year far off is a finer unit's time near 1970, unless it stands for "never", as 9999-12-31 does.
	likely := at.Year() >= 1440 && at.Year() <= 2500 || at.YearDay() == 1 || at.Month() == time.December && at.Day() == 31
	near1970 := at.Year() == 1969 || at.Year() == 1970
	g.mu.Lock()
	defer g.mu.Unlock()
	switch known := g.units[column]; {
	case known == unit, known > unit && (!likely || near1970):
		return known, nil
	case known != 0:
		return 0, fmt.Errorf("it looks like %s, but other values of the column were read as %s; %s", unit, known, declareUnit)
	case !likely:
		return 0, fmt.Errorf("as %s it is in the year %d, and the message does not say its unit; %s", unit, at.Year(), declareUnit)
	case len(g.units) == maxGuesses:
		return 0, fmt.Errorf("the units of %d other columns have been guessed already; %s", maxGuesses, declareUnit)
	}
	g.units[column] = unit
	if !g.warned && (unit != value.Millis || near1970) {
		g.warned = true
		g.warnf("column %.200q: %.40s has no declared unit, and was read as epoch %s; %s", column, number, unit, declareUnit)
	}
	return unit, nil
}

// coarsestUnit returns the first of millis, micros and nanos in which a number has a year of four digits.
func coarsestUnit(number []byte) (value.Unit, time.Time, error) {
	for unit := value.Millis; ; unit++ {
		if m, err := value.ParseEpoch(number, unit); unit == value.Nanos || !errors.Is(err, value.ErrRange) {
			return unit, m.AsWritten(), err
		}
	}
}
