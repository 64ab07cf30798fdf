package transform

import (
	"fmt"
	"regexp"
	"slices"

	"kpipe/internal/app"
	"kpipe/internal/column"
	"kpipe/internal/schema"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// A plan is the command line, parsed and checked. Workers share it.
type plan struct {
	onlyTopic  *regexp.Regexp
	key, value *decoding // nil leaves the part as it is
	tests      []*test
	columns    []*selection
	named      []*selection // those of columns and tests that have a source
	keep       bool
	jq         *transform
	table      table // nil for NDJSON
}

// A selection is a column of the command line.
type selection struct {
	column.Spec
	name, quoted []byte // quoted ends with the colon
	isOp         bool
	readTime     bool
	rawBytes     bool
	millis       bool // a number is epoch milliseconds, even if it looks like yyyyMMdd
	presence     column.Presence
}

func newPlan(env *app.Env, o Options) (p *plan, err error) {
	p = &plan{keep: o.Keep, onlyTopic: o.OnlyTopic}
	times := value.NewTimeSettings(o.Zone, env.Warnf)
	if p.columns, err = parseColumns(o.Columns, p.keep, times); err != nil {
		return nil, err
	}
	p.named = slices.DeleteFunc(slices.Clone(p.columns), func(s *selection) bool { return s.Source == nil })
	for _, text := range o.Where {
		t, err := parseTest(text, times)
		if err != nil {
			return nil, fmt.Errorf("--where %q: %w", text, err)
		}
		p.tests, p.named = append(p.tests, t), append(p.named, t.selection)
	}
	if o.JQ != "" {
		if p.jq, err = compileTransform(o.JQ); err != nil {
			return nil, fmt.Errorf("--jq: %w", err)
		}
	}
	if p.table, err = newTable(o.Output, p.fixedNames(), o.Zone); err != nil {
		return nil, err
	}
	sources := schema.NewSources(env, o.Schemas)
	if p.key, err = openDecoding(o.Key, sources, schema.Key, times); err != nil {
		return nil, err
	}
	p.value, err = openDecoding(o.Value, sources, schema.Value, times)
	return p, err
}

func parseColumns(args []string, keep bool, times *value.TimeSettings) (columns []*selection, err error) {
	for _, arg := range args {
		spec, err := column.ParseSpec(arg)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(columns, func(c *selection) bool { return c.Name == spec.Name && (c.Source == nil) == (spec.Source == nil) }) {
			return nil, fmt.Errorf("two columns are named %q; rename one, as in NAME=SOURCE", spec.Name)
		}
		if spec.Name == "__base64__" || !keep && isControlName([]byte(spec.Name)) {
			return nil, fmt.Errorf("a column cannot be named %s, which has a meaning in the line format; rename it, as in NAME=SOURCE", spec.Name)
		}
		columns = append(columns, newSelection(spec, times))
	}
	return columns, nil
}

// isControlName reports whether a name is reserved for something other than a column.
func isControlName(name []byte) bool {
	a, isAttribute := stream.AttributeNamed(name)
	return stream.Reserved(name) && (!isAttribute || a == stream.Error || a == stream.RawLine || a == stream.ByteColumns)
}

func newSelection(spec column.Spec, times *value.TimeSettings) *selection {
	times.Bind(spec.Name, &spec.Type)
	s := &selection{Spec: spec, name: []byte(spec.Name), isOp: spec.Name == stream.Op.String()}
	s.quoted = append(stream.AppendString(nil, s.name), ':')
	if spec.Source != nil {
		s.readTime = spec.Source.String() == stream.ReadTime.String()
		s.rawBytes = spec.Source.IsBytes() && spec.Type.Kind == value.Bytes
		s.millis = spec.Source.IsMillis() && spec.Type.ReadsTime()
	}
	return s
}

// fixedNames returns the output's columns, or nil if only the rows can tell.
func (p *plan) fixedNames() (names []string) {
	for _, c := range p.columns {
		if c.Source == nil || p.jq != nil {
			return nil
		}
		names = append(names, c.Name)
	}
	return names
}
