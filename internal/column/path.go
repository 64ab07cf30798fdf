package column

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"kpipe/internal/stream"
)

// pathSyntax is every character to which gjson may give a meaning, but for the dot.
const pathSyntax = `*?#@|\!{}[]()"'`

// A path is a gjson path. One of plain names and indexes is walked here, over members that are
// already known.
type path struct {
	text  string
	steps []step // nil if it takes gjson
}

type step struct {
	name  string
	index int // -1 if the name is no number
}

func parsePath(text string) path {
	p := path{text: text}
	if strings.ContainsAny(text, pathSyntax) {
		return p
	}
	for name := range strings.SplitSeq(text, ".") {
		if name == "" {
			return path{text: text}
		}
		s := step{name, -1}
		if index, err := strconv.ParseUint(name, 10, 31); err == nil {
			s.index = int(index)
		}
		p.steps = append(p.steps, s)
	}
	return p
}

// A document is a JSON value, with its members if it is an object.
type document struct {
	text    []byte
	members []stream.Member
}

// A walker keeps the members of the objects that it is inside on a stack.
type walker struct {
	members  []stream.Member
	elements [][]byte
}

// find returns the value at a path, or else that of a member with the whole path as its name.
func (w *walker) find(doc *document, p *path) []byte {
	var value []byte
	switch {
	case len(doc.text) == 0 || doc.text[0] != '{' && doc.text[0] != '[':
	case p.steps == nil:
		// Modifiers and literals can make any text.
		value, _ = CleanJSON([]byte(gjson.GetBytes(doc.text, p.text).Raw))
	case doc.text[0] == '{':
		value = w.among(doc.members, p.steps)
	default:
		value = w.inside(doc.text, p.steps)
	}
	if value == nil && len(p.steps) != 1 {
		return Member(doc.members, p.text)
	}
	return value
}

// among goes on to a later member of the same name if an earlier one lacks the rest, as gjson does.
func (w *walker) among(members []stream.Member, steps []step) []byte {
	name := steps[0].name
	for i := range members {
		if m := &members[i]; string(m.Name) == name {
			if len(steps) == 1 {
				return m.Value
			}
			if value := w.inside(m.Value, steps[1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

func (w *walker) inside(value []byte, steps []step) (found []byte) {
	switch index := steps[0].index; {
	case len(value) == 0:
	case value[0] == '{':
		start := len(w.members)
		var err error
		if w.members, err = stream.Members(w.members, value); err == nil {
			found = w.among(w.members[start:], steps)
		} else { // a name holds a lone surrogate
			found = viaGJSON(value, steps)
		}
		w.members = w.members[:start]
	case value[0] == '[' && index >= 0:
		if w.elements, _ = stream.Elements(w.elements[:0], value); index < len(w.elements) {
			if found = w.elements[index]; len(steps) > 1 {
				found = w.inside(found, steps[1:])
			}
		}
	}
	return found
}

func viaGJSON(value []byte, steps []step) []byte {
	names := make([]string, len(steps))
	for i, s := range steps {
		names[i] = s.name
	}
	found, _ := CleanJSON([]byte(gjson.GetBytes(value, strings.Join(names, ".")).Raw))
	return found
}
