package table

import (
	"math/bits"
	"strings"
	"unicode"
	"unicode/utf8"

	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// ColumnName is the column that a field goes to if none has its exact name:
// __key__ goes to key, and tag.desc to tag_desc. Letters outside ASCII stay,
// since turning them into underscores would make every such name the same.
func ColumnName(field string) string {
	if _, ok := stream.AttributeNamed([]byte(field)); ok {
		return strings.Trim(field, "_")
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsPunct(r) || unicode.IsSpace(r) || r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return '_'
		}
		return r
	}, field)
}

// Index finds a name as SQL does, ignoring case. It returns -1 if there is none.
func Index(columns []value.Field, name string) int {
	for i := range columns {
		if strings.EqualFold(columns[i].Name, name) {
			return i
		}
	}
	return -1
}

// Find returns the index of the column that a field goes to, or -1.
func Find(columns []value.Field, field string) int {
	if i := Index(columns, field); i >= 0 {
		return i
	}
	return Index(columns, ColumnName(field))
}

func sameColumn(a, b string) bool { return strings.EqualFold(ColumnName(a), ColumnName(b)) }

// A Matcher is Find with a memory, for the names in every row. It is not safe for concurrent use.
type Matcher struct {
	columns []value.Field
	known   map[string]match
	// recent is a cache of known, by a cheap hash. Unlike a guess by position it does not
	// depend on the order of a row's fields, or on which of them are there.
	recent []match
}

type match struct {
	name   string
	column int
}

// maxKnown bounds what a Matcher remembers, however many names the input has.
const maxKnown = 4096

// NewMatcher returns a Matcher for a table's columns or a struct's fields.
func NewMatcher(columns []value.Field) *Matcher {
	size := 1 << bits.Len(uint(8*len(columns)+32))
	return &Matcher{columns: columns, known: map[string]match{}, recent: make([]match, size)}
}

// Find returns the index of the column that a field goes to, or -1.
func (m *Matcher) Find(name []byte) int {
	n := len(name)
	if n == 0 {
		return Find(m.columns, "")
	}
	hash := n*151 + int(name[0])*37 + int(name[n/2])*11 + int(name[n-1])
	cached := &m.recent[hash&(len(m.recent)-1)]
	if cached.name != string(name) {
		*cached = m.lookUp(name)
	}
	return cached.column
}

func (m *Matcher) lookUp(name []byte) match {
	found, ok := m.known[string(name)]
	if !ok {
		found = match{string(name), Find(m.columns, string(name))}
		if len(m.known) < maxKnown {
			m.known[found.name] = found
		}
	}
	return found
}
