package jaas

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A kind is one of these, or a punctuation mark.
type kind byte

const (
	end kind = iota
	word
	quoted

	punctuation = "{};="
)

type token struct {
	kind kind
	text string
	line int
}

func (t token) isText() bool { return t.kind == word || t.kind == quoted }

func (t token) expected(what string) error { return fmt.Errorf("line %d: expected %s", t.line, what) }

// scan splits text as Java's StreamTokenizer does for JAAS.
func scan(text string) ([]token, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	var tokens []token
	line := 1
	for text != "" {
		size, before := 1, len(tokens)
		switch c := text[0]; {
		case c <= ' ':
		case strings.HasPrefix(text, "\u00a0"): // pasted from a web page
			size = len("\u00a0")
		case c == '#' || strings.HasPrefix(text, "//"):
			size = strings.IndexByte(text, '\n')
			if size < 0 {
				size = len(text)
			}
		case strings.HasPrefix(text, "/*"):
			size = strings.Index(text[2:], "*/") + 4
			if size < 4 {
				return nil, fmt.Errorf("line %d: a comment is not closed", line)
			}
		case strings.IndexByte(punctuation, c) >= 0:
			tokens = append(tokens, token{kind: kind(c), line: line})
		case c == '"' || c == '\'':
			var value string
			value, size = unquote(text)
			if size == 0 {
				return nil, fmt.Errorf("line %d: a quote is not closed", line)
			}
			tokens = append(tokens, token{quoted, value, line})
		case strings.HasPrefix(text, "“") || strings.HasPrefix(text, "”") || strings.HasPrefix(text, "‘"):
			return nil, fmt.Errorf(`line %d: a curly quote; write " instead`, line)
		default:
			size = wordSize(text)
			tokens = append(tokens, token{word, text[:size], line})
		}
		if n := len(tokens); n > before && !utf8.ValidString(tokens[n-1].text) {
			return nil, fmt.Errorf("line %d: not UTF-8; save the file as UTF-8", line)
		}
		line += strings.Count(text[:size], "\n")
		text = text[size:]
	}
	return append(tokens, token{kind: end, line: line}), nil
}

func wordSize(text string) int {
	for i, r := range text {
		if r <= ' ' || r == '\u00a0' || strings.ContainsRune(punctuation+`"'`, r) {
			return i
		}
	}
	return len(text)
}

// unquote reads the string that text starts with. The size is 0 if its line ends first.
func unquote(text string) (value string, size int) {
	var b strings.Builder
	for i := 1; i < len(text) && text[i] != '\n'; i++ {
		switch {
		case text[i] == text[0]:
			return b.String(), i + 1
		case text[i] == '\\' && i+1 < len(text):
			i += unescape(&b, text[i+1:])
		default:
			b.WriteByte(text[i])
		}
	}
	return "", 0
}

// unescape writes what follows a backslash and returns its size.
func unescape(b *strings.Builder, text string) int {
	for size := min(3, len(text)); size > 0; size-- {
		if octal, err := strconv.ParseUint(text[:size], 8, 8); err == nil {
			b.WriteRune(rune(octal))
			return size
		}
	}
	if i := strings.IndexByte("abfnrtv", text[0]); i >= 0 {
		b.WriteByte("\a\b\f\n\r\t\v"[i])
	} else {
		b.WriteByte(text[0])
	}
	return 1
}
