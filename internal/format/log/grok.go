package log

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"

	"kpipe/internal/format"
	"kpipe/internal/value"
)

// grok decodes a message into the captures of a pattern.
type grok struct {
	matcher  *matcher
	fields   []value.Field
	mismatch error

	surplus, repeated *atomic.Int64
}

// A capture is one named part of a pattern. Several may have one name.
type capture struct {
	name    string
	hint    *value.Type // from %{PATTERN:name:type}, or nil
	builtIn bool
	order   int // in the pattern
	field   int // or -1 if it is not among the declared ones
}

// NewGrok returns a decoder that gives the captures of a grok pattern.
func NewGrok(o *format.DecodeOptions) (format.Decoder, error) {
	return newGrok(o, cmp.Or(o.Grok, "%{GREEDYDATA:body}"), o.Grok == "", o.Fields, errors.New("the message does not match the pattern"))
}

func newGrok(o *format.DecodeOptions, pattern string, builtIn bool, declared []value.Field, mismatch error) (format.Decoder, error) {
	e := expander{
		reference: regexp.MustCompile(`%\{(\w+)(?::([^:{}]*))?(?::([^{}]*))?\}|\(\?P?<([^<>=!()]+)>`),
		library:   library(),
	}
	if !builtIn {
		e.own = o.GrokDefinitions
	}
	if regexp.MustCompile(`%\{DATA:[^{}]+\}$`).MatchString(pattern) { // being lazy, it would always capture nothing
		pattern += "$"
	}
	// A dot takes line breaks too, or GREEDYDATA would cut a stack trace short.
	expression := "(?s)" + e.expand(pattern, builtIn, nil)
	if e.err != nil {
		return nil, e.err
	}
	m, err := newMatcher(expression, e.groups)
	if err != nil {
		return nil, fmt.Errorf("%.200s (patterns are RE2, which has no look-around)", err.Error())
	}
	g := &grok{matcher: m, fields: declared, mismatch: mismatch, surplus: o.SurplusWarning()}
	g.repeated = o.Warning("repeated_captures",
		"one name captured several texts, of which only one was kept, in %s; give each part its own name, or capture the whole list")
	captured := map[int]bool{}
	for _, group := range e.groups {
		if c := group.capture; c != nil {
			c.field = slices.IndexFunc(g.fields, func(f value.Field) bool { return f.Name == c.name })
			if c.field < 0 && declared == nil {
				c.field, g.fields = len(g.fields), append(g.fields, value.Field{Name: c.name})
			}
			captured[c.field] = true
		}
	}
	if g.fields == nil {
		return nil, errors.New("the pattern captures nothing; name a part, as in %{WORD:verb}")
	}
	presence := o.TrackFields()
	for i := range presence {
		presence[i].Record(captured[i])
	}
	return g, nil
}

// A captured is the text that a capture took from one message.
type captured struct {
	*capture
	text []byte
}

func (g *grok) AppendJSON(dst, message []byte) ([]byte, error) {
	s := g.matcher.searches.Get().(*search)
	defer g.matcher.searches.Put(s)
	if found, err := g.matcher.find(s, message); !found {
		return dst, cmp.Or(err, g.mismatch)
	}
	var room [32]captured
	values := append(room[:0], make([]captured, len(g.fields))...)
	g.assign(values, s.marks, message)
	return format.AppendFields(dst, g.fields, func(dst []byte, i int, t *value.Type) ([]byte, error) {
		v := values[i]
		if v.capture == nil {
			return t.Append(dst, nil)
		}
		if t.Kind == value.Any && !t.NotNull && v.hint != nil {
			t = v.hint
		}
		return format.AppendCell(dst, t, v.text, len(v.text) == 0 && t.Kind != value.Any && t.Kind != value.String)
	})
}

// assign gives each field its text, and reports the captures that no field can hold. Of several for one
// name the first in the pattern counts, and of a group that repeats, the last time round.
func (g *grok) assign(values []captured, marks []mark, message []byte) {
	var surplus, repeated bool
	starts := make([]int, 0, 8)
	for _, m := range marks {
		if m.opens() {
			starts = append(starts, m.at)
			continue
		}
		next := captured{m.step.group.capture, message[starts[len(starts)-1]:m.at]}
		starts = starts[:len(starts)-1]
		if next.field < 0 {
			surplus = surplus || !next.builtIn && len(next.text) > 0
			continue
		}
		v := &values[next.field]
		repeated = repeated || len(v.text) > 0 && len(next.text) > 0 && !bytes.Equal(v.text, next.text)
		if len(v.text) == 0 || len(next.text) > 0 && next.order <= v.order {
			*v = next
		}
	}
	if surplus {
		g.surplus.Add(1)
	}
	if repeated {
		g.repeated.Add(1)
	}
}
