package log

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kpipe/internal/value"
)

// An expander replaces %{PATTERN:name:type} by a regular expression, and lists the groups in order.
type expander struct {
	reference *regexp.Regexp
	library   map[string]definition
	own       map[string]string // the user's definitions, which come first
	groups    []group
	size      int
	err       error
}

// maxExpansion stops definitions that double at each step.
const maxExpansion = 1 << 20

func (e *expander) expand(pattern string, builtIn bool, within []string) string {
	e.size += len(pattern) + 1
	if e.size > maxExpansion {
		e.err = errors.New("the pattern is too large once its names are expanded")
	}
	return e.reference.ReplaceAllStringFunc(pattern, func(reference string) string {
		parts := e.reference.FindStringSubmatch(reference)
		syntax, name, hint := parts[1], parts[2], parts[3]
		if syntax == "" {
			return e.open(parts[4], "", builtIn, nil)
		}
		d, known := e.library[syntax]
		own, isOwn := e.own[syntax]
		if isOwn {
			d = definition{pattern: own}
		}
		switch {
		case e.err != nil:
		case !known && !isOwn:
			e.err = fmt.Errorf("there is no pattern %s; --grok-define can add it", syntax)
		case slices.Contains(within, syntax):
			e.err = fmt.Errorf("the pattern %s is defined by itself", syntax)
		default:
			return e.open(name, hint, builtIn, d.boundary) + e.expand(d.pattern, !isOwn, append(within, syntax)) + ")"
		}
		return ""
	})
}

// open starts a group, which captures if it has a name.
func (e *expander) open(name, hint string, builtIn bool, b *boundary) string {
	if name == "" && b == nil {
		return "(?:"
	}
	g := group{boundary: b}
	if name != "" {
		g.capture = &capture{name: strings.ToValidUTF8(name, "?"), builtIn: builtIn, order: len(e.groups)}
	}
	if name == "__base64__" {
		e.err = errors.New("a capture cannot be named __base64__, which marks bytes")
	}
	if name != "" && hint != "" {
		// Logstash's int and float have 64 bits.
		t, err := value.ParseType(cmp.Or(map[string]string{"int": "bigint", "float": "double"}[hint], hint))
		g.capture.hint, e.err = &t, cmp.Or(e.err, err)
	}
	e.groups = append(e.groups, g)
	return fmt.Sprintf("(?P<%d>", len(e.groups)-1)
}
