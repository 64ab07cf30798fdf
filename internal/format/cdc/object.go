package cdc

import (
	"slices"
	"strings"

	"kpipe/internal/stream"
)

// An object is a JSON object's members. A missing or null one is nil.
type object []stream.Member

// parseObject returns nil for anything but an object.
func parseObject(value []byte) object {
	if len(value) == 0 || value[0] != '{' {
		return nil
	}
	members, err := stream.Members(make([]stream.Member, 0, 16), value)
	if err != nil {
		return nil
	}
	return stream.Distinct(members)
}

// get returns the first of these members that is there and not null.
func (o object) get(names ...string) []byte {
	for _, name := range names {
		if value := stream.Find(o, name); !stream.IsNull(value) {
			return value
		}
	}
	return nil
}

func (o object) object(names ...string) object { return parseObject(o.get(names...)) }

// text returns a member's text: a string's content, or the JSON of anything else.
func (o object) text(names ...string) string {
	text, _ := new(stream.Arena).Bytes(o.get(names...))
	return string(text)
}

// names returns a member that is a list of strings, or nil.
func (o object) names(names ...string) (list []string) {
	elements, _ := stream.Elements(nil, o.get(names...))
	for _, element := range elements {
		text, _ := new(stream.Arena).Bytes(element)
		list = append(list, strings.ToValidUTF8(string(text), "?"))
	}
	return list
}

func (o object) memberNames() (names []string) {
	for _, m := range o {
		names = append(names, string(m.Name))
	}
	return names
}

// with adds a member that the object lacks.
func (o object) with(name string, value []byte) object {
	return append(o, stream.Member{Name: []byte(name), Value: value})
}

// overlay returns the row as it was, given the old values of the columns that changed.
func (o object) overlay(old object) object {
	before := slices.Clone(o)
	for i, m := range old {
		if at := indexNear(before, string(m.Name), i); at >= 0 {
			before[at].Value = m.Value
		} else {
			before = append(before, m)
		}
	}
	return before
}

// indexNear finds a member, trying first where it is if two lists have the same order.
func indexNear(o object, name string, guess int) int {
	if guess < len(o) && string(o[guess].Name) == name {
		return guess
	}
	return slices.IndexFunc(o, func(m stream.Member) bool { return string(m.Name) == name })
}

// inOrderOf moves the members that order names to the front, in that order.
func (o object) inOrderOf(order object) object {
	next := 0
	for _, m := range order {
		if at := indexNear(o[next:], string(m.Name), 0); at >= 0 {
			o[next], o[next+at] = o[next+at], o[next]
			next++
		}
	}
	return o
}
