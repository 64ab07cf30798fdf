package mcsink

import (
	"fmt"

	mc "kpipe/internal/maxcompute"
	"kpipe/internal/stream"
)

// A node is a place in a row: a column, or a part of one. Each worker has its
// own tree of them, so a node can hold the scratch space for its values.
type node struct {
	*mc.Type
	path      string
	notNull   bool
	generated string // the expression for a column that the row leaves out
	step

	isMetadata       bool // its base64 forms are always bytes, since a key or a header is no payload
	choosesPartition bool
	cell             mc.Value // as last written, if it chooses the partition

	key, elem *node
	fields    []*node

	members  []stream.Member
	elements [][]byte
	values   [][]byte // a struct's JSON values, by field
	byName   map[string]*match
	recent   []*match // how the last object's members matched, by position
}

type match struct {
	name  string
	field int
	label label
}

// maxNames bounds what a node remembers, whatever names the input invents.
const maxNames = 4096

func newNode(t *mc.Type, path string) *node {
	n := &node{Type: t, path: path, step: step{head: mc.ItemHead(), shortcut: t.Kind}}
	if t.Key != nil {
		n.key = newNode(t.Key, "a key of "+path)
	}
	if t.Elem != nil {
		n.elem = newNode(t.Elem, path+"[]")
	}
	if t.Kind == mc.Struct {
		n.values, n.byName = make([][]byte, len(t.Fields)), map[string]*match{}
	}
	for _, f := range t.Fields {
		field := newNode(f.Type, n.child(f.Name))
		field.notNull, field.generated, field.label = f.NotNull, f.Generated, newLabel([]byte(f.Name))
		n.fields = append(n.fields, field)
	}
	return n
}

func (n *node) markMetadata() {
	n.isMetadata, n.shortcut = true, 0
	if n.elem != nil {
		n.elem.markMetadata()
	}
	for _, field := range n.fields {
		field.markMetadata()
	}
}

func (n *node) child(name string) string {
	if n.path == "" {
		return name
	}
	return n.path + "." + name
}

// find returns the field that the member at a position goes to, or -1. Rows
// mostly repeat their names in the same order, which makes this one comparison.
func (n *node) find(position int, name []byte) int {
	if position < len(n.recent) && n.recent[position].name == string(name) {
		return n.recent[position].field
	}
	m := n.byName[string(name)]
	if m == nil {
		m = &match{string(name), findColumn(n.Fields, string(name)), newLabel(name)}
		if len(n.byName) == maxNames {
			return m.field
		}
		n.byName[m.name] = m
	}
	if position < len(n.recent) {
		n.recent[position] = m
	} else if position == len(n.recent) && position < maxNames {
		n.recent = append(n.recent, m)
	}
	if m.field >= 0 {
		n.fields[m.field].label = m.label
	}
	return m.field
}

// errorf says what is wrong with a value at this node.
func (n *node) errorf(format string, args ...any) error {
	return fmt.Errorf("column %s (%.60s): %w", n.path, n.Type, fmt.Errorf(format, args...))
}
