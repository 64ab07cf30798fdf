package message

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"kpipe/internal/column"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// A Ref is a COL in a flag: an index, or any source that kproj takes.
type Ref struct {
	flag, name string
	label      []byte // the name, as a cell holds it
	index      int
	source     *column.Source // nil for an index
	timeType   value.Type     // of --timestamp
	presence   column.Presence
}

// ParseRef reads the one COL of a flag, whose name is for messages.
func ParseRef(flag, text string) (*Ref, error) {
	if _, rest := column.CutSource(text, ","); rest != "" {
		return nil, errors.New("it takes one column, not a list")
	}
	r := &Ref{flag: flag, name: text, label: []byte(text)}
	var err error
	r.index, err = strconv.Atoi(text)
	switch {
	case err != nil:
		r.source, err = column.ParseSource(text)
	case r.index < 0:
		err = fmt.Errorf("an index is 0 or more, not %d", r.index)
	}
	return r, err
}

// ParseRefs reads lists of COLs with commas between.
func ParseRefs(flag string, lists []string) (refs []*Ref, err error) {
	for _, list := range lists {
		for rest := "," + list; rest != ""; {
			var text string
			text, rest = column.CutSource(rest[1:], ",")
			r, err := ParseRef(flag, strings.TrimSpace(text))
			if err != nil {
				return nil, err
			}
			refs = append(refs, r)
		}
	}
	return refs, nil
}

// ParseTimeRef reads a COL that holds a time, and may declare its unit or pattern, as in at:timestamp(seconds).
func ParseTimeRef(flag, text string) (*Ref, error) {
	source, rest := column.CutSource(text, ":")
	typeName, _, _ := strings.Cut(strings.TrimPrefix(rest, ":"), "(")
	timeType := value.Type{Kind: value.TimestampTZ}
	if kind, _ := value.KindNamed(strings.ToLower(typeName)); kind.HasDate() { // any other colon is part of a name
		declared, err := value.ParseType(rest[1:])
		if err != nil {
			return nil, err
		}
		text, timeType = source, declared
	}
	r, err := ParseRef(flag, text)
	if err == nil {
		r.timeType = timeType
	}
	return r, err
}

func (r *Ref) String() string { return r.name }

// IsIndex reports whether the column is given by its place.
func (r *Ref) IsIndex() bool { return r.source == nil }

// is reports whether the ref is this very attribute.
func (r *Ref) is(a stream.Attribute) bool { return r != nil && r.name == a.String() }

// uses reports whether the ref is, or looks into, the column at this place.
func (r *Ref) uses(index int, name []byte) bool {
	if r.IsIndex() {
		return r.index == index
	}
	rest, found := bytes.CutPrefix(r.label, name)
	return found && (len(rest) == 0 || rest[0] == '.')
}
