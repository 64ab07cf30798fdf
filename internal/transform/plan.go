package transform

import (
	"fmt"
	"regexp"
	"slices"

	"kpipe/internal/app"
	"kpipe/internal/column"
	"kpipe/internal/schema"
	"kpipe/internal/stream"
)

// A plan is the command line, parsed and checked. Workers share it.
type plan struct {
	onlyTopic  *regexp.Regexp
	key, value *decoding // nil leaves the part as it is
	tests      []*test
	columns    []*selection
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
	// For the warning about a column that no row has.
	sought, found column.Sighting
}

func newPlan(env *app.Env, o Options) (p *plan, err error) {
	p = &plan{keep: o.Keep, onlyTopic: o.OnlyTopic}
	if p.columns, err = parseColumns(o.Columns, p.keep); err != nil {
		return nil, err
	}
	for _, text := range o.Where {
		t, err := parseTest(text)
		if err != nil {
			return nil, fmt.Errorf("--where %q: %w", text, err)
		}
		p.tests = append(p.tests, t)
	}
	if o.JQ != "" {
		if p.jq, err = compileTransform(o.JQ); err != nil {
			return nil, fmt.Errorf("--jq: %w", err)
		}
	}
	if p.table, err = newTable(o.Output, p.fixedNames()); err != nil {
		return nil, err
	}
	sources := schema.NewSources(env, o.Schemas)
	if p.key, err = openDecoding(o.Key, sources, schema.Key); err != nil {
		return nil, err
	}
	p.value, err = openDecoding(o.Value, sources, schema.Value)
	return p, err
}

func parseColumns(args []string, keep bool) (columns []*selection, err error) {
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
		columns = append(columns, newSelection(spec))
	}
	return columns, nil
}

// isControlName reports whether a name is reserved for something other than a column.
func isControlName(name []byte) bool {
	a, isAttribute := stream.AttributeNamed(name)
	return stream.Reserved(name) && (!isAttribute || a == stream.Error || a == stream.RawLine || a == stream.ByteColumns)
}

func newSelection(spec column.Spec) *selection {
	s := &selection{Spec: spec, name: []byte(spec.Name), isOp: spec.Name == stream.Op.String()}
	s.quoted = append(stream.AppendString(nil, s.name), ':')
	if spec.Source != nil {
		s.readTime = spec.Source.String() == stream.ReadTime.String()
		s.rawBytes = spec.Source.IsBytes() && spec.Type.Kind == column.Bytes
		s.millis = spec.Source.IsMillis() && spec.Type.Kind.HasDate()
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
