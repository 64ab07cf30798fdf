package mcfake

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

type tokenKind uint8

const (
	tokenEnd    tokenKind = iota
	tokenWord             // a keyword, a number or a name without quotes
	tokenQuoted           // a name in back-quotes
	tokenString
	tokenSymbol
)

type token struct {
	kind   tokenKind
	text   string
	offset int
}

// The SQL error codes.
const (
	codeSyntax   = "ODPS-0130161"
	codeSemantic = "ODPS-0130071"
	codeNoTable  = "ODPS-0130131"
	codeExists   = "ODPS-0130211"
)

var reservedWords = strings.Fields(`add after all alter and array as asc between bigint binary boolean both by case cast
	change column create cross current_date current_timestamp cursor database date datetime decimal delete desc describe
	distinct double drop else end exists external false fetch float for from full function grant group having if in inner
	insert int intersect interval into is join left like limit map not null of on or order outer over overwrite partition
	range revoke right row rows select set smallint string struct table then timestamp tinyint to true union update user
	using values varchar when where window with`)

// scanner reads tokens. After its first error it gives only tokenEnd, so a
// parser may run on and look at err once.
type scanner struct {
	sql  string
	pos  int
	next token
	err  error
}

func (s *scanner) fail(code, format string, args ...any) {
	if s.err == nil {
		before := s.sql[:s.next.offset]
		line, col := strings.Count(before, "\n")+1, len(before)-strings.LastIndexByte(before, '\n')
		s.err = fmt.Errorf("%s:[%d,%d] %s", code, line, col, fmt.Sprintf(format, args...))
	}
	s.next.kind, s.next.text = tokenEnd, ""
}

func (s *scanner) unexpected(want string) {
	found := strconv.Quote(s.next.text)
	if s.next.kind == tokenEnd {
		found = "the end"
	}
	s.fail(codeSyntax, "Parse exception - expected %s, found %s", want, found)
}

// advance returns the next token's text and moves past it.
func (s *scanner) advance() string {
	text := s.next.text
	if s.err != nil {
		return text
	}
	rest := strings.TrimLeft(s.sql[s.pos:], " \t\r\n")
	for strings.HasPrefix(rest, "--") {
		_, rest, _ = strings.Cut(rest, "\n")
		rest = strings.TrimLeft(rest, " \t\r\n")
	}
	s.pos = len(s.sql) - len(rest)
	s.next = token{offset: s.pos}
	afterWord := strings.TrimLeftFunc(rest, isNameRune)
	switch {
	case rest == "":
	case rest[0] == '`':
		s.scanQuoted()
	case rest[0] == '\'' || rest[0] == '"':
		s.scanString(rest[0])
	case len(afterWord) < len(rest):
		s.pos = len(s.sql) - len(afterWord)
		s.next.kind, s.next.text = tokenWord, s.sql[s.next.offset:s.pos]
	default:
		s.pos++
		s.next.kind, s.next.text = tokenSymbol, rest[:1]
	}
	return text
}

func (s *scanner) scanQuoted() {
	var text []byte
	for s.pos++; s.pos < len(s.sql); s.pos++ {
		if s.sql[s.pos] == '`' {
			if s.pos++; !strings.HasPrefix(s.sql[s.pos:], "`") {
				s.next.kind, s.next.text = tokenQuoted, string(text)
				return
			}
		}
		text = append(text, s.sql[s.pos])
	}
	s.fail(codeSyntax, "Parse exception - a back-quote is not closed")
}

func (s *scanner) scanString(quote byte) {
	const escapes, meanings = `\'";btnr0`, "\\'\";\b\t\n\r\x00"
	var text []byte
	for s.pos++; s.pos < len(s.sql); s.pos++ {
		c := s.sql[s.pos]
		if c == quote {
			s.pos++
			s.next.kind, s.next.text = tokenString, string(text)
			return
		}
		if c == '\\' && s.pos+1 < len(s.sql) {
			s.pos++
			i := strings.IndexByte(escapes, s.sql[s.pos])
			if i < 0 {
				s.fail(codeSyntax, `Parse exception - unknown escape \%c`, s.sql[s.pos])
				return
			}
			c = meanings[i]
		}
		text = append(text, c)
	}
	s.fail(codeSyntax, "Parse exception - a string is not closed")
}

func (s *scanner) at(word string) bool {
	return (s.next.kind == tokenWord || s.next.kind == tokenSymbol) && strings.EqualFold(s.next.text, word)
}

// accept moves past a phrase of keywords and symbols if its first is next.
func (s *scanner) accept(phrase string) bool {
	first, _, _ := strings.Cut(phrase, " ")
	if !s.at(first) {
		return false
	}
	s.expect(phrase)
	return true
}

func (s *scanner) expect(phrase string) {
	for word := range strings.FieldsSeq(phrase) {
		if !s.at(word) {
			s.unexpected(word)
		}
		s.advance()
	}
}

// list calls item for each of one or more items between commas.
func (s *scanner) list(item func()) {
	for item(); s.accept(","); {
		item()
	}
}

// name returns an identifier in lower case, as the service stores it.
func (s *scanner) name() string {
	name := strings.ToLower(s.next.text)
	switch {
	case s.next.kind != tokenWord && s.next.kind != tokenQuoted:
		s.unexpected("a name")
	case s.next.kind == tokenWord && (slices.Contains(reservedWords, name) || name[0] <= '9'):
		s.fail(codeSyntax, "Parse exception - %s needs back-quotes to be a name", s.next.text)
	case name == "" || len(name) > maxNameBytes || strings.ContainsFunc(s.next.text, func(r rune) bool { return !isNameRune(r) }):
		s.fail(codeSemantic, "invalid name %q: a name is 1 to %d bytes of letters, digits, underscores and Chinese characters", s.next.text, maxNameBytes)
	}
	s.advance()
	return name
}

func isChinese(r rune) bool { return unicode.Is(unicode.Han, r) }

func isNameRune(r rune) bool { return isWordRune(r) || isChinese(r) }

// path returns names joined by dots.
func (s *scanner) path() []string {
	names := []string{s.name()}
	for s.accept(".") {
		names = append(names, s.name())
	}
	return names
}

func (s *scanner) literal() string {
	if s.next.kind != tokenString {
		s.unexpected("a string")
	}
	return s.advance()
}

func (s *scanner) number(what string, least, most int) int {
	n, err := strconv.Atoi(s.next.text)
	if s.next.kind != tokenWord || err != nil {
		s.unexpected("a number")
	} else if n < least || n > most {
		s.fail(codeSemantic, "%s must be from %d to %d", what, least, most)
	}
	s.advance()
	return n
}
