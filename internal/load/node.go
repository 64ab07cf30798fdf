package load

import (
	"fmt"

	mc "kpipe/internal/maxcompute"
	"kpipe/internal/stream"
)

// A node is a place in a row: a column, or a part of one. Each worker has its
// own tree of them, so a node can hold the scratch space for its values.
type node struct {
	*mc.Type
	path    string
	notNull bool

	key, elem *node
	fields    []*node

	members  []stream.Member
	elements [][]byte
	values   [][]byte // a struct's JSON values, by field
	byName   map[string]int
	recent   []match // how the last object's members matched, by position
}

type match struct {
	name  string
	field int
}

// maxNames bounds what a node remembers, whatever names the input invents.
const maxNames = 4096

func newNode(t *mc.Type, path string) *node {
	n := &node{Type: t, path: path}
	if t.Key != nil {
		n.key = newNode(t.Key, "a key of "+path)
	}
	if t.Elem != nil {
		n.elem = newNode(t.Elem, path+"[]")
	}
	if t.Kind == mc.Struct {
		n.values, n.byName = make([][]byte, len(t.Fields)), map[string]int{}
	}
	for _, f := range t.Fields {
		field := newNode(f.Type, n.child(f.Name))
		field.notNull = f.NotNull
		n.fields = append(n.fields, field)
	}
	return n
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
	field, ok := n.byName[string(name)]
	if ok {
		return field
	}
	field = findColumn(n.Fields, string(name))
	if len(n.byName) < maxNames {
		n.byName[string(name)] = field
		if position == len(n.recent) {
			n.recent = append(n.recent, match{string(name), field})
		}
	}
	return field
}

// errorf says what is wrong with a value at this node.
func (n *node) errorf(format string, args ...any) error {
	return fmt.Errorf("column %s (%.60s): %w", n.path, n.Type, fmt.Errorf(format, args...))
}
