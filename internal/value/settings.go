package value

import (
	"sync/atomic"
	"time"
)

// TimeSettings are one program's time zone, and the warnings about times that it has given. Workers
// share them. Nil settings are UTC, and never warn.
type TimeSettings struct {
	zone   *time.Location
	warnf  func(format string, args ...any)
	warned [warningKinds]atomic.Bool
}

// NewTimeSettings takes the zone that the user gave, or nil.
func NewTimeSettings(zone *time.Location, warnf func(format string, args ...any)) *TimeSettings {
	return &TimeSettings{zone: zone, warnf: warnf}
}

// Zone returns the zone that was given, or UTC.
func (s *TimeSettings) Zone() *time.Location {
	if s.hasZone() {
		return s.zone
	}
	return time.UTC
}

func (s *TimeSettings) hasZone() bool { return s != nil && s.zone != nil }

// Rule returns the rule for one column, whose name is for warnings.
func (s *TimeSettings) Rule(column string, format TimeFormat) TimeRule {
	return TimeRule{TimeFormat: format, settings: s, column: column}
}

// Bind makes a column's type, and the types inside it, follow the settings.
func (s *TimeSettings) Bind(column string, t *Type) {
	t.TimeRule = s.Rule(column, t.TimeFormat)
	for _, part := range []*Type{t.Key, t.Elem} {
		if part != nil {
			s.Bind(column, part)
		}
	}
	for i := range t.Fields {
		s.Bind(column+"."+t.Fields[i].Name, &t.Fields[i].Type)
	}
}

// BindFields binds the type of each field.
func (s *TimeSettings) BindFields(fields []Field) {
	for i := range fields {
		s.Bind(fields[i].Name, &fields[i].Type)
	}
}

// A warning is given once in a run, for the first value that earns it.
type warning int

const (
	droppedZone warning = iota
	near1970
	guessedUnit
	warningKinds
)

// claim reports whether the caller is the one to give a warning.
func (s *TimeSettings) claim(w warning) bool {
	return s != nil && !s.warned[w].Load() && !s.warned[w].Swap(true)
}
