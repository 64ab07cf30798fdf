package ranges

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/value"
)

const spellings = "20190416000000, 2019-04-16T00:00:00+08:00, \"2019-04-16 00:00:00\", 2019-04-16, epoch milliseconds or 2h (ago)"

// A Bound is a time on the command line, such as that of --since.
type Bound struct {
	Millis  int64  // since 1970, rounded up, which keeps starts inclusive and ends exclusive
	InZone  bool   // it was a wall clock, so the zone decided the instant
	Warning string // if it was probably meant in another way
}

// ParseTime reads a time as a column of type timestamp_tz does, or now, a length of time ago, or @ and epoch
// milliseconds. Text without an offset is a wall clock in zone.
func ParseTime(text string, zone *time.Location, now time.Time) (Bound, error) {
	text = strings.TrimSpace(text)
	digits, explicit := strings.CutPrefix(text, "@")
	if n, err := strconv.ParseUint(digits, 10, 50); err == nil && explicit {
		return Bound{Millis: int64(n)}, nil
	} else if err == nil && len(digits) != len("yyyyMMdd") && len(digits) != len("yyyyMMddHHmmss") {
		return bareNumber(digits, int64(n))
	}
	if ago, err := app.ParseDuration(text); err == nil || text == "now" {
		return Bound{Millis: roundUp(now.Add(-ago))}, nil
	}
	m, err := value.ParseMoment([]byte(text))
	if field, impossible := errors.AsType[value.CalendarError](err); impossible {
		return Bound{}, fmt.Errorf("%q is impossible: %s out of range", text, string(field))
	}
	if err != nil {
		return Bound{}, fmt.Errorf("%q is not a time such as %s", text, spellings)
	}
	at, err := m.Instant(zone)
	if daylight, ok := errors.AsType[*value.DaylightError](err); ok && len(daylight.Instants) > 0 {
		return Bound{}, fmt.Errorf("%q is ambiguous in %s: %w", text, zone, err)
	}
	if err != nil {
		return Bound{}, fmt.Errorf("%q is impossible: %w", text, err)
	}
	return Bound{Millis: roundUp(at), InZone: !m.IsInstant()}, nil
}

func roundUp(t time.Time) int64 { return t.Add(time.Millisecond - 1).UnixMilli() }

// bareNumber reads epoch milliseconds. A wrong bound selects the wrong records, so it refuses what
// looks like something else. The small stamps that tests use pass in silence.
func bareNumber(digits string, n int64) (Bound, error) {
	const rule = "a date has 8 digits, a date and time 14, and epoch milliseconds 13 (or any number after @)"
	b := Bound{Millis: n}
	switch year, month := n/100, n%100; {
	case len(digits) == 6 && year >= 1970 && year < 2100 && month >= 1 && month <= 12:
		return b, fmt.Errorf("%s is ambiguous: write %d-%02d-01 for that month; %s", digits, year, month, rule)
	case len(digits) == 10:
		return b, fmt.Errorf("%s is ambiguous: if it is epoch seconds, write %[1]s000; %s", digits, rule)
	case len(digits) == 12 || len(digits) > 14:
		return b, fmt.Errorf("%s is ambiguous: %s", digits, rule)
	case n > 2000 && n < 2100, n >= 10_000 && len(digits) != 13:
		b.Warning = fmt.Sprintf("%s was read as epoch milliseconds, which is %s; %s", digits, time.UnixMilli(n).UTC().Format(time.RFC3339), rule)
	}
	return b, nil
}
