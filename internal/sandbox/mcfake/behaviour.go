package mcfake

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// behaviours lists each switch's values, the default first.
var behaviours = map[string][]string{
	"auto-partition":    {"checked", "unchecked"},
	"closing":           {"off", "closing", "committing"},
	"column-id":         {"string", "number"},
	"committed-session": {"kept", "forgotten", "conflict", "expired"},
	"ddl":               {"background", "slow", "finished"},
	"ddl-during-upload": {"allowed", "refused"},
	"ddl-result":        {"base64", "text"},
	"evolution":         {"hint", "on", "off"},
	"missing-table":     {"NoSuchObject", "NoSuchTable"},
	"non-finite":        {"allowed", "refused"},
	"second-commit":     {"conflict", "ok"},
	"signature":         {"any", "v2", "v4"},
	"status-case":       {"lower", "upper"},
	"tiers":             {"both", "two", "three"},
	"token":             {"optional", "required"},
	"tunnel-schema":     {"current", "stale", "missing"},
	"types":             {"hint", "on"},
}

// Behave sets switches, each given as NAME=VALUE. Most stand for something that
// differs between projects or that no source settles. Defaults come first:
//
//	auto-partition     checked, unchecked: must a row belong to the session's partition?
//	closing            off, closing, committing: the status of a commit's reply and of the next reload
//	column-id          string, number: the JSON type of column_id
//	committed-session  kept, forgotten (NoSuchUpload), conflict, expired: what reloading one gives
//	ddl                background (201), slow (201, Running at first), finished (200)
//	ddl-during-upload  allowed, refused (TableModified): may a session outlive a change of columns?
//	ddl-result         base64, text: the form of a failed task's message
//	evolution          hint (it suffices), on (the project has it), off (the hint does not help)
//	missing-table      NoSuchObject, NoSuchTable: the API's code
//	non-finite         allowed, refused: NaN and the infinities
//	second-commit      conflict (StatusConflict), ok (200, nothing changes)
//	signature          any, v2, v4: which is accepted
//	status-case        lower, upper: the spelling of a session's status
//	tiers              both, two (schemas are refused), three (a.b in DDL is schema.table without a hint)
//	token              optional, required: the STS token
//	tunnel-schema      current, stale (old columns), missing (NoSuchSchema): the two sessions after DDL
//	types              hint, on: do 2.0 types, DECIMAL(p,s) and JSON need their hints?
func (s *Server) Behave(settings ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		values, ok := behaviours[name]
		if !ok {
			return fmt.Errorf("unknown behaviour %q: want one of %v", name, slices.Sorted(maps.Keys(behaviours)))
		}
		if !slices.Contains(values, value) {
			return fmt.Errorf("behaviour %s is one of %v, not %q", name, values, value)
		}
		s.behaviours[name] = value
	}
	return nil
}

func (s *Server) behaviour(name string) string {
	return cmp.Or(s.behaviours[name], behaviours[name][0])
}

func (s *Server) is(name, value string) bool { return s.behaviour(name) == value }
