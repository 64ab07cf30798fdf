package transform

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/urfave/cli/v2"

	"kpipe/internal/app"
	"kpipe/internal/column"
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

func newPlan(env *app.Env) (p *plan, err error) {
	f := env.Flags.Context
	p = &plan{keep: f.Bool("keep")}
	if p.columns, err = parseColumns(f.Args().Slice(), p.keep); err != nil {
		return nil, err
	}
	for _, text := range f.StringSlice("where") {
		t, err := parseTest(text)
		if err != nil {
			return nil, fmt.Errorf("--where %q: %w", text, err)
		}
		p.tests = append(p.tests, t)
	}
	if f.IsSet("jq") {
		if p.jq, err = compileTransform(f.String("jq")); err != nil {
			return nil, fmt.Errorf("--jq: %w", err)
		}
	}
	if p.onlyTopic, err = wholeName(f, "only-topic"); err != nil {
		return nil, err
	}
	if p.table, err = newTable(f, p.fixedNames()); err != nil {
		return nil, err
	}
	p.key, p.value, err = openDecodings(env)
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

// wholeName compiles a flag's regular expression to match whole names, as Java's matches does.
func wholeName(f *cli.Context, flag string) (*regexp.Regexp, error) {
	if !f.IsSet(flag) {
		return nil, nil
	}
	if _, err := regexp.Compile(f.String(flag)); err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return regexp.Compile(`^(?:` + f.String(flag) + `)$`)
}

// onlyWith refuses flags that would have no effect.
func onlyWith(f *cli.Context, applies bool, what string, flags ...string) error {
	for _, flag := range flags {
		if f.IsSet(flag) && !applies {
			return errors.New("--" + flag + " works only with " + what)
		}
	}
	return nil
}
