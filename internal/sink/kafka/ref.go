package kafkasink

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"kpipe/internal/column"
	"kpipe/internal/stream"
)

// A sighting tells whether any row had a column that a flag names. If none did, it was probably a typo.
type sighting struct {
	flag, name string
	column.Sighting
}

// A ref is a COL in a flag: an index, or any source that kproj takes.
type ref struct {
	sighting
	label  []byte
	index  int
	source *column.Source // nil for an index
}

// is reports whether the ref is this very attribute.
func (r *ref) is(a stream.Attribute) bool { return r != nil && r.name == a.String() }

// takes reports whether the ref is, or looks into, the column at this place.
func (r *ref) takes(index int, name []byte) bool {
	if r.source == nil {
		return r.index == index
	}
	rest, found := bytes.CutPrefix(r.label, name)
	return found && (len(rest) == 0 || rest[0] == '.')
}

// refFlag reads a flag that takes one COL. It returns nil if the flag is not given.
func (o *options) refFlag(flags *cli.Context, flag string) (*ref, error) {
	if !flags.IsSet(flag) {
		return nil, nil
	}
	if _, rest := column.CutSource(flags.String(flag), ","); rest != "" {
		return nil, fmt.Errorf("--%s takes one column, not a list", flag)
	}
	return o.newRef(flag, flags.String(flag))
}

func (o *options) refList(flags *cli.Context, flag string) (refs []*ref, err error) {
	for _, list := range flags.StringSlice(flag) {
		for rest := "," + list; rest != ""; {
			var text string
			text, rest = column.CutSource(rest[1:], ",")
			r, err := o.newRef(flag, strings.TrimSpace(text))
			if err != nil {
				return nil, err
			}
			refs = append(refs, r)
		}
	}
	return refs, nil
}

func (o *options) newRef(flag, text string) (r *ref, err error) {
	r = &ref{sighting: sighting{flag: flag, name: text}, label: []byte(text)}
	if r.index, err = strconv.Atoi(text); err != nil {
		if r.source, err = column.ParseSource(text); err != nil {
			return nil, fmt.Errorf("--%s: %w", flag, err)
		}
	} else if r.index < 0 {
		return nil, fmt.Errorf("--%s: an index is 0 or more, not %d", flag, r.index)
	}
	o.refs, o.sightings = append(o.refs, r), append(o.sightings, &r.sighting)
	return r, nil
}

// cell evaluates a ref on the current row.
func (b *builder) cell(r *ref) (cell, error) {
	if r.source == nil {
		cells, err := b.columns()
		if err != nil {
			return cell{}, err
		}
		if r.index >= len(cells) {
			return cell{}, fmt.Errorf("--%s %d: the row has %d columns, and the first is 0", r.flag, r.index, len(cells))
		}
		r.Note()
		return cells[r.index], nil
	}
	value, err := b.scope.Get(r.source)
	if err != nil {
		return cell{}, fmt.Errorf("--%s %s: %w", r.flag, r.name, err)
	}
	if value != nil {
		r.Note()
	}
	c := cell{name: r.label, json: value}
	return c, b.applyType(&c)
}
