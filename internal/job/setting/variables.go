package setting

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A Trace says what happened when a value's variables were filled in. A problem is reported only at the
// time the value is read, since an omitted part of the job needs no variables.
type Trace struct {
	Vars    []string // those taken from --var, which are secrets if the value is one
	Unset   string   // the first variable that has no value
	Problem string
}

// Fail keeps the first problem.
func (t *Trace) Fail(problem string) {
	if t.Problem == "" {
		t.Problem = problem
	}
}

// Miss records a variable without a value.
func (t *Trace) Miss(name string) {
	if t.Problem == "" {
		t.Unset, t.Problem = name, "the variable "+name+" has no value (--var "+name+"=VALUE gives it one)"
	}
}

// Join adds the trace of a value that became part of this one.
func (t *Trace) Join(part Trace) {
	t.Vars = append(t.Vars, part.Vars...)
	slices.Sort(t.Vars)
	t.Vars = slices.Compact(t.Vars)
	if t.Problem == "" {
		t.Unset, t.Problem = part.Unset, part.Problem
	}
}

// Vars are the values given by --var. One that is not among them may come from the environment,
// under the name that EnvName gives.
type Vars struct {
	Values map[string]string
	used   map[string]bool
}

// EnvName is the environment variable that stands for --var name.
func EnvName(name string) string {
	return "KJOB_VAR_" + strings.Map(func(c rune) rune {
		if c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' {
			return c
		}
		return '_'
	}, name)
}

// Lookup returns a variable's value and records its use.
func (v *Vars) Lookup(name string, t *Trace) (string, bool) {
	value, ok := v.Values[name]
	if !ok {
		return os.LookupEnv(EnvName(name))
	}
	if v.used == nil {
		v.used = map[string]bool{}
	}
	v.used[name] = true
	t.Join(Trace{Vars: []string{name}})
	return value, true
}

// Names lists the variables that are given, in either way.
func (v *Vars) Names() []string {
	names := slices.Collect(maps.Keys(v.Values))
	for _, variable := range os.Environ() {
		if rest, ok := strings.CutPrefix(variable, EnvName("")); ok {
			name, _, _ := strings.Cut(rest, "=")
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Unused lists the variables that the file never asked for.
func (v *Vars) Unused() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.Values)), func(name string) bool { return v.used[name] })
}

// Expand rewrites every scalar in the tree.
func (n *Node) Expand(fill func(text string, t *Trace) string) {
	if strings.Contains(n.Value, "$") {
		n.Value = fill(n.Value, &n.Trace)
	}
	for _, m := range n.Children {
		m.Expand(fill)
	}
}

// Replace puts in place of each match what fill returns for its groups.
func Replace(pattern *regexp.Regexp, text string, fill func(groups []string) string) string {
	return pattern.ReplaceAllStringFunc(text, func(match string) string { return fill(pattern.FindStringSubmatch(match)) })
}
