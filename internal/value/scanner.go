package value

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

const punctuation = `,:=<>(){}"`

// A TypeScanner cuts the text of a type into tokens, and skips the space between them. It keeps its
// first error, and then sees no more text. A copy of it looks ahead.
type TypeScanner struct {
	rest string
	err  error
}

// NewTypeScanner starts at the beginning of text.
func NewTypeScanner(text string) TypeScanner { return TypeScanner{rest: text} }

// Fail notes an error, unless it is nil.
func (s *TypeScanner) Fail(err error) {
	if s.err == nil && err != nil {
		s.err, s.rest = err, ""
	}
}

// Expected fails, saying what should have come next.
func (s *TypeScanner) Expected(what string) {
	if rest := strings.TrimSpace(s.rest); rest != "" {
		s.Fail(fmt.Errorf("expected %s at %.40q", what, rest))
	}
	s.Fail(fmt.Errorf("expected %s at the end", what))
}

// Finish returns the first error. Text that is left over is one.
func (s *TypeScanner) Finish() error {
	if strings.TrimSpace(s.rest) != "" {
		s.Expected("nothing more")
	}
	return s.err
}

// Next reports whether this token comes next.
func (s *TypeScanner) Next(token string) bool {
	return strings.HasPrefix(strings.TrimSpace(s.rest), token)
}

// Take passes over this token, if it comes next.
func (s *TypeScanner) Take(token string) (found bool) {
	s.rest, found = strings.CutPrefix(strings.TrimSpace(s.rest), token)
	return found
}

// Need passes over this token, or fails.
func (s *TypeScanner) Need(token string) {
	if !s.Take(token) {
		s.Expected(strconv.Quote(token))
	}
}

// Until reads up to the first of these characters, or to the end.
func (s *TypeScanner) Until(ends string) string {
	end := strings.IndexAny(s.rest, ends)
	if end < 0 {
		end = len(s.rest)
	}
	word := strings.TrimSpace(s.rest[:end])
	s.rest = s.rest[end:]
	return word
}

// Keyword reads a word such as a type's name, and returns it in lower case and without spaces.
func (s *TypeScanner) Keyword() string {
	return strings.ToLower(strings.Join(strings.Fields(s.Until(punctuation)), ""))
}

// Int reads a whole number in a range.
func (s *TypeScanner) Int(what string, lowest, highest int) int {
	before := s.rest
	n, err := strconv.Atoi(s.Until(punctuation))
	if err != nil || n < lowest || n > highest {
		s.rest = before
		s.Expected(fmt.Sprintf("%s from %d to %d", what, lowest, highest))
	}
	return n
}

// Name reads a field's name: bare, as a JSON string, or in SQL's back-quotes.
func (s *TypeScanner) Name() string {
	if s.Take("`") {
		return s.backQuoted()
	}
	name := s.Until(punctuation)
	if name != "" {
		return name
	}
	name, rest, ok := CutQuoted(s.rest)
	s.rest = rest
	if !ok {
		s.Expected("a field's name")
	}
	return name
}

func (s *TypeScanner) backQuoted() (name string) {
	for {
		part, rest, closed := strings.Cut(s.rest, "`")
		if !closed {
			s.Expected("a closing back-quote")
			return name
		}
		var doubled bool
		s.rest, doubled = strings.CutPrefix(rest, "`")
		if !doubled {
			return name + part
		}
		name += part + "`"
	}
}

// CutQuoted reads a name in double quotes, with JSON's escapes.
func CutQuoted(text string) (name, rest string, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	if !strings.HasPrefix(text, `"`) || decoder.Decode(&name) != nil {
		return "", text, false
	}
	return name, text[decoder.InputOffset():], true
}

// Skip passes over one type, known or not, by its brackets alone, and returns its text.
func (s *TypeScanner) Skip() string { return s.balanced("<(", ">)", '`', ">,") }

// TimeFormat reads the (UNIT) or (PATTERN) that may follow the name of a type of this kind.
func (s *TypeScanner) TimeFormat(kind Kind) TimeFormat {
	if !s.Take("(") {
		return TimeFormat{}
	}
	text := s.balanced("(", ")", '\'', ")")
	s.Need(")")
	format, err := parseTimeFormat(text, kind)
	s.Fail(err)
	return format
}

// balanced reads up to the first of ends that is outside quotes and brackets.
func (s *TypeScanner) balanced(opening, closing string, quote byte, ends string) string {
	depth, quoted, end := 0, false, 0
	for ; end < len(s.rest); end++ {
		c := s.rest[end]
		if !quoted && depth == 0 && strings.IndexByte(ends, c) >= 0 {
			break
		}
		switch {
		case c == quote:
			quoted = !quoted
		case quoted:
		case strings.IndexByte(opening, c) >= 0:
			depth++
		case strings.IndexByte(closing, c) >= 0:
			depth--
		}
	}
	text := strings.TrimSpace(s.rest[:end])
	s.rest = s.rest[end:]
	return text
}
