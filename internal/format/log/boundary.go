package log

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A boundary knows when a position lies inside one kind of value. Logstash's patterns use look-around
// for this, which their RE2 versions left out.
type boundary struct {
	isPart func(rune) bool // two such characters in a row belong to one value
	firm   bool            // and not even the pattern can part them
	// joined reports whether punctuation at the position joins the two sides. It may be nil.
	joined func(before, after []byte) bool
}

// A cut says whether a value may start or end at a position.
type cut uint8

const (
	clean cut = iota
	ifSpelled
	forbidden
)

func (b *boundary) cut(before, after []byte) cut {
	if b == nil || len(before) == 0 || len(after) == 0 {
		return clean
	}
	touching := b.isPart(lastRune(before)) && b.isPart(firstRune(after))
	switch {
	case touching && b.firm:
		return forbidden
	case touching || b.joined != nil && b.joined(before, after):
		return ifSpelled
	}
	return clean
}

// letters is for a character class. It has only scripts that put spaces between words, so that a
// name is still found in the middle of Chinese text.
const letters = `\p{Latin}\p{Greek}\p{Cyrillic}\p{Mn}`

func isLetter(r rune) bool {
	if r < utf8.RuneSelf {
		return r|0x20 >= 'a' && r|0x20 <= 'z'
	}
	return unicode.In(r, unicode.Latin, unicode.Greek, unicode.Cyrillic, unicode.Mn)
}

func isDigit(r rune) bool        { return r >= '0' && r <= '9' }
func isAlphanumeric(r rune) bool { return isDigit(r) || isLetter(r) }
func isWordPart(r rune) bool     { return r == '_' || isAlphanumeric(r) }

func wordPartOr(others string) func(rune) bool {
	return func(r rune) bool { return isWordPart(r) || strings.ContainsRune(others, r) }
}

// firstRune returns -1 for no text, as does lastRune.
func firstRune(text []byte) rune {
	if len(text) == 0 {
		return -1
	}
	r, _ := utf8.DecodeRune(text)
	return r
}

func lastRune(text []byte) rune {
	if len(text) == 0 {
		return -1
	}
	r, _ := utf8.DecodeLastRune(text)
	return r
}

// around returns the text on each side of a separator that touches or holds the position.
func around(before, after []byte, separator string) (left, right []byte, ok bool) {
	for i := range len(separator) + 1 {
		if bytes.HasSuffix(before, []byte(separator[:i])) && bytes.HasPrefix(after, []byte(separator[i:])) {
			return before[:len(before)-i], after[len(separator)-i:], true
		}
	}
	return nil, nil, false
}

// joinedBy makes a test for one of the separators between two characters of a kind.
func joinedBy(isPart func(rune) bool, separators ...string) func(before, after []byte) bool {
	return func(before, after []byte) bool {
		for _, separator := range separators {
			if left, right, ok := around(before, after, separator); ok && isPart(lastRune(left)) && isPart(firstRune(right)) {
				return true
			}
		}
		return false
	}
}

// groupsJoinedBy makes a test for the separator between two runs of 1 to most digits. A longer run, or
// one that is part of a word, is something else: the label in mac:00:1a:…, or the year in 2019:10:00:00.
func groupsJoinedBy(separator, digits string, most int) func(before, after []byte) bool {
	return func(before, after []byte) bool {
		left, right, ok := around(before, after, separator)
		if !ok {
			return false
		}
		left, right = left[max(0, len(left)-most-1):], right[:min(len(right), most+1)]
		outerLeft, outerRight := bytes.TrimRight(left, digits), bytes.TrimLeft(right, digits)
		isGroup := func(length int, next rune) bool {
			return length > 0 && length <= most && (digits == decimal || !isLetter(next))
		}
		return isGroup(len(left)-len(outerLeft), lastRune(outerLeft)) && isGroup(len(right)-len(outerRight), firstRune(outerRight))
	}
}

const (
	decimal     = "0123456789"
	hexadecimal = decimal + "abcdefABCDEF"
)

var (
	inDotted   = joinedBy(isDigit, ".")
	inExponent = joinedBy(isDigit, "e", "E", "e-", "E-", "e+", "E+")
	inClock    = groupsJoinedBy(":", decimal, 2)
	inHextets  = groupsJoinedBy(":", hexadecimal, 4)
)

func inNumber(before, after []byte) bool {
	previous, next, earlier := lastRune(before), firstRune(after), lastRune(before[:len(before)-1])
	switch {
	case previous == '-' && (isDigit(next) || next == '.'), previous == '.' && isDigit(next):
		if !isAlphanumeric(earlier) && earlier != previous { // a sign or a leading point, not job-5 or 1..5
			return true
		}
	case previous == '0' && next|0x20 == 'x':
		return !isDigit(earlier) // 0x1F, not 1920x1080
	case previous|0x20 == 'x' && earlier == '0':
		return !isDigit(lastRune(before[:len(before)-2]))
	case !isDigit(previous) && previous|0x20 != 'e' && previous != '+', next == ' ':
		return false
	}
	return inDotted(before, after) || inExponent(before, after)
}

func inIPv6(before, after []byte) bool {
	if left, right, ok := around(before, after, "::"); ok {
		return len(left) < len(before) && len(right) < len(after) || isAlphanumeric(lastRune(before)) || isAlphanumeric(firstRune(after))
	}
	endsInIPv4 := lastRune(bytes.TrimRight(before[max(0, len(before)-4):], decimal)) == '.' // so a port follows
	return inDotted(before, after) || !endsInIPv4 && inHextets(before, after)
}

// inTime also holds before an offset from UTC that the pattern could not take.
func inTime(before, after []byte) bool {
	return inClock(before, after) || after[0] == '+' && isDigit(firstRune(after[1:]))
}

// atFalseQuote finds an escaped quote, and the apostrophe of don't.
func atFalseQuote(before, after []byte) bool {
	if lastRune(before) == '\\' {
		return true
	}
	left, right, ok := around(before, after, "'")
	ending := right[:min(len(right), 3)]
	rest := bytes.TrimLeftFunc(ending, isLetter)
	return ok && isLetter(lastRune(left)) && len(rest) < len(ending) && firstRune(rest) == ' '
}

// boundaries has each boundary, and the built-in patterns that it applies to. Patterns that are built of these inherit it.
var boundaries = map[*boundary]string{
	{isPart: isWordPart, firm: true}:                                       "WORD",
	{isPart: func(r rune) bool { return r > ' ' }}:                         "NOTSPACE",
	{isPart: isLetter}:                                                     "BOOL LOGLEVEL RUBY_LOGLEVEL MONTH DAY CISCO_ACTION CISCO_DIRECTION CISCO_XLATE_TYPE BRO_BOOL",
	{isPart: isAlphanumeric}:                                               "UUID URN TTY URIPROTO WINPATH BASE16NUM BIND9_DNSTYPE EXIM_MSGID JAVATHREAD MONGO3_SEVERITY CISCOTAG",
	{isPart: isAlphanumeric, joined: joinedBy(isAlphanumeric, ".")}:        "BASE16FLOAT",
	{isPart: isDigit, joined: inNumber}:                                    "INT POSINT NONNEGINT BASE10NUM",
	{isPart: isDigit}:                                                      "YEAR MONTHNUM MONTHDAY HOUR MINUTE SECOND SQUID3_STATUS",
	{isPart: isDigit, joined: inClock}:                                     "TIME HAPROXYTIME ISO8601_TIMEZONE",
	{isPart: isDigit, joined: inTime}:                                      "TIMESTAMP_ISO8601",
	{isPart: isLetter, joined: inTime}:                                     "TZ",
	{isPart: isDigit, firm: true, joined: inDotted}:                        "IPV4",
	{isPart: isAlphanumeric, firm: true, joined: inIPv6}:                   "IPV6",
	{isPart: isAlphanumeric, joined: groupsJoinedBy(":", hexadecimal, 2)}:  "COMMONMAC",
	{isPart: isAlphanumeric, joined: groupsJoinedBy("-", hexadecimal, 2)}:  "WINDOWSMAC",
	{isPart: isAlphanumeric, joined: groupsJoinedBy(".", hexadecimal, 4)}:  "CISCOMAC",
	{isPart: isWordPart, joined: joinedBy(isWordPart, ".", "-")}:           "HOSTNAME IPORHOST USERNAME MAVEN_VERSION RUUID",
	{isPart: isWordPart, joined: joinedBy(isWordPart, ".", "-", "+", "'")}: "EMAILLOCALPART",
	{isPart: wordPartOr("$"), joined: joinedBy(wordPartOr("$"), ".")}:      "JAVACLASS",
	{isPart: wordPartOr("$")}:                                              "JAVAMETHOD",
	{isPart: wordPartOr("/.~")}:                                            "UNIXPATH",
	{isPart: wordPartOr("-")}:                                              "NO_VALUE MONGO_WORDDASH",
	{isPart: func(rune) bool { return false }, joined: atFalseQuote}:       "QUOTEDSTRING",
}
