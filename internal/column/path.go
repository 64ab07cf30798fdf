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

// find returns the value at a path, or else that of a member with the whole path as its name.
func (doc *document) find(p *path) []byte {
	var value []byte
	switch {
	case len(doc.text) == 0 || doc.text[0] != '{' && doc.text[0] != '[':
	case p.steps == nil && strings.HasPrefix(p.text, "[") && stream.Find(doc.members, p.text) != nil:
		// A name such as Logstash's [a][b], of which gjson would make an empty array.
	case p.steps == nil:
		// gjson takes the first of repeated names, and its modifiers and literals can make any text.
		value, _ = stream.CleanJSON([]byte(gjson.GetBytes(stream.WithoutRepeats(doc.text), p.text).Raw))
	case doc.text[0] == '[':
		value = inside(doc.text, p.steps)
	default:
		value = stream.Find(doc.members, p.steps[0].name)
		if len(p.steps) == 1 {
			return value
		}
		value = inside(value, p.steps[1:])
	}
	if value == nil && len(p.steps) != 1 {
		return stream.Find(doc.members, p.text)
	}
	return value
}

// inside follows steps into validated JSON.
func inside(value []byte, steps []step) []byte {
	switch {
	case len(steps) == 0 || len(value) == 0:
		return value
	case value[0] == '[':
		return inside(stream.Element(value, steps[0].index), steps[1:])
	case value[0] != '{':
		return nil
	}
	return inside(stream.Field(value, steps[0].name), steps[1:])
}
