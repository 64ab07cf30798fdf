package ranges

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"kpipe/internal/app"
)

const spellings = "20190416000000, 2019-04-16T00:00:00+08:00, \"2019-04-16 00:00:00\", 2019-04-16, epoch milliseconds or 2h (ago)"

// ParseTime reads a time as epoch milliseconds. Text without an offset is a wall clock in zone.
func ParseTime(text string, zone *time.Location, now time.Time) (int64, error) {
	t, err := parseTime(strings.TrimSpace(text), zone, now)
	// Rounding up keeps starts inclusive and ends exclusive.
	return t.Add(time.Millisecond - 1).UnixMilli(), err
}

func parseTime(text string, zone *time.Location, now time.Time) (time.Time, error) {
	if text == "now" {
		return now, nil
	}
	digits, forced := strings.CutPrefix(text, "@")
	if n, err := strconv.ParseUint(digits, 10, 50); err == nil {
		switch {
		case forced:
		case len(text) == 8:
			return wallClock(text, "20060102", zone)
		case len(text) == 14:
			return wallClock(text, "20060102150405", zone)
		case len(text) == 10 || len(text) == 12 || len(text) > 14:
			return time.Time{}, fmt.Errorf("%s is ambiguous: a date has 8 digits, a date and time 14, and epoch milliseconds 13 (or any number after @)", text)
		}
		return time.UnixMilli(int64(n)), nil
	}
	if ago, err := app.ParseDuration(text); err == nil {
		return now.Add(-ago), nil
	}
	date := len(time.DateOnly)
	if len(text) <= date {
		return wallClock(text, time.DateOnly, zone)
	}
	if text[date] == 'T' || text[date] == 't' {
		text = text[:date] + " " + strings.ToUpper(text[date+1:])
	}
	for _, layout := range []string{"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04Z07:00"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	if strings.Count(text, ":") == 1 {
		return wallClock(text, "2006-01-02 15:04", zone)
	}
	return wallClock(text, time.DateTime, zone)
}

// wallClock refuses a reading that the zone's clocks skip or show twice, where the time package would guess.
func wallClock(text, layout string, zone *time.Location) (time.Time, error) {
	wall, err := time.Parse(layout, text)
	if err != nil {
		if _, reason, _ := strings.Cut(err.Error(), `": `); strings.HasSuffix(reason, "out of range") {
			return wall, fmt.Errorf("%q is impossible: %s", text, reason)
		}
		return wall, fmt.Errorf("%q is not a time such as %s", text, spellings)
	}
	var tried, matches []time.Time
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(near).In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		tried = append(tried, t)
		if _, actual := t.Zone(); actual == offset && !slices.ContainsFunc(matches, t.Equal) {
			matches = append(matches, t)
		}
	}
	wholeDay := !strings.Contains(layout, "15")
	switch {
	case len(matches) == 1 || wholeDay && len(matches) == 2:
		return matches[0], nil
	case wholeDay:
		return tried[0], nil // a day without a midnight starts when the clocks jump
	case len(matches) == 0:
		return wall, fmt.Errorf("%q is impossible in %s: the clocks skip it for daylight saving", text, zone)
	}
	return wall, fmt.Errorf("%q is ambiguous in %s: the clocks show it twice; write %s or %s",
		text, zone, matches[0].Format(time.RFC3339), matches[1].Format(time.RFC3339))
}
