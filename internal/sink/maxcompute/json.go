package mcsink

import (
	"bytes"
	"fmt"
	"slices"

	mc "kpipe/internal/maxcompute"
	"kpipe/internal/stream"
)

// A noColumnError is a JSON field that the table has no place for.
type noColumnError struct {
	path, advice string
}

func (e *noColumnError) Error() string {
	return fmt.Sprintf("field %.200q has no column; %s", e.path, e.advice)
}

// place puts each member's value under its field in n.values.
func (e *encoder) place(n *node, members []stream.Member) error {
	for position := range members {
		m := &members[position]
		i := n.find(position, m.Name)
		switch {
		case i < 0:
			if err := e.noColumn(n, m); err != nil {
				return err
			}
		case n.values[i] != nil:
			return n.fields[i].errorf("both %.200q and another field go to it", m.Name)
		default:
			n.values[i] = m.Value
		}
	}
	return nil
}

func (e *encoder) noColumn(n *node, m *stream.Member) error {
	top := n.path == ""
	switch {
	case top && e.needsNoColumn(m.Name):
		return nil
	case e.evolve && e.isNull(m.Value):
		return nil // it has no type yet, and will read as NULL once it has a column
	case top && string(m.Name) == stream.Op.String() && (string(m.Value) != `"+I"` || !e.skipsUnknown()):
		return &noColumnError{string(m.Name), "change rows load as a log, so the table needs a STRING column op"}
	case e.skipsUnknown():
		e.ignored++
		return nil
	case e.evolve:
		return &noColumnError{n.child(string(m.Name)), "none can be added under that name or in that place, so rename it with kproj"}
	}
	return &noColumnError{n.child(string(m.Name)), "--evolve adds one, and --ignore-unknown leaves the field out"}
}

// skipsUnknown is false while the table might yet grow to take the field.
func (e *encoder) skipsUnknown() bool { return e.ignoreUnknown && (e.settled || !e.evolve) }

func (c *config) isNull(value []byte) bool {
	return stream.IsNull(value) || c.emptyAsNull && string(value) == `""`
}

// json writes a validated JSON value that is not null.
func (e *encoder) json(n *node, value []byte) error {
	switch n.Kind {
	case mc.String: // most cells are strings with no escapes
		if value[0] == '"' && e.unescaped {
			e.record.Bytes(value[1 : len(value)-1])
			return nil
		}
	case mc.Array:
		return e.jsonArray(n, value)
	case mc.Map:
		return e.jsonMap(n, value)
	case mc.Struct:
		return e.jsonStruct(n, value)
	case mc.JSON:
		e.record.Bytes(value)
		return nil
	}
	if err := e.scalar(n, value); err != nil {
		return n.errorf("%w", err)
	}
	return nil
}

func (e *encoder) jsonItem(n *node, value []byte) error {
	if e.isNull(value) {
		e.record.NullItem()
		return nil
	}
	if err := e.item(n); err != nil {
		return err
	}
	return e.json(n, value)
}

func (e *encoder) jsonArray(n *node, value []byte) (err error) {
	if n.elements, err = stream.Elements(n.elements[:0], value); err != nil {
		return n.errorf("%.60s is not an array", value)
	}
	e.record.Count(len(n.elements))
	for _, element := range n.elements {
		if err := e.jsonItem(n.elem, element); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) readMembers(value []byte) (err error) {
	if n.members, err = stream.Members(n.members[:0], value); err != nil {
		return n.errorf("%.60s is not an object", value)
	}
	return nil
}

func (e *encoder) jsonStruct(n *node, value []byte) error {
	if err := n.readMembers(value); err != nil {
		return err
	}
	clear(n.values)
	if err := e.place(n, n.members); err != nil {
		return err
	}
	for i, field := range n.fields {
		if err := e.jsonItem(field, n.values[i]); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) jsonMap(n *node, value []byte) error {
	if err := n.readMembers(value); err != nil {
		return err
	}
	e.record.Count(len(n.members))
	keys := n.elements[:0]
	for _, m := range n.members {
		start := e.record.Len()
		e.record.Item()
		if err := e.json(n.key, e.arena.Keep(stream.AppendString(e.arena.Tail(), m.Name))); err != nil {
			return err
		}
		keys = append(keys, e.record.Since(start))
	}
	n.elements = keys
	slices.SortFunc(keys, bytes.Compare)
	if len(slices.CompactFunc(keys, bytes.Equal)) < len(n.members) {
		return n.errorf("%.60s has the same key twice", value)
	}
	e.record.Count(len(n.members))
	for _, m := range n.members {
		if err := e.jsonItem(n.elem, m.Value); err != nil {
			return err
		}
	}
	return nil
}
