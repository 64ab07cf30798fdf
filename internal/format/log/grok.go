package log

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/elastic/go-grok/patterns"

	"kpipe/internal/column"
	"kpipe/internal/format"
)

// grok matches a pattern from Elastic's library. It expands the pattern itself, because that
// library's matcher loses the order of captures, drops empty ones and reads numbers as float64.
type grok struct {
	expression *regexp.Regexp
	fields     []column.Field
	groups     [][]int // for each field, the groups that capture it
	mismatch   error
}

const syslogPattern = `^(?:<%{NONNEGINT:priority}>)?(?:%{SYSLOGTIMESTAMP:timestamp}|(?<timestamp>%{TIMESTAMP_ISO8601:timestamp8601})) ` +
	`(?:<%{NONNEGINT:facility}\.%{NONNEGINT:priority}> )?%{NOTSPACE:logsource}` +
	`(?: (?<program>[^\s\[\]]+)(?:\[%{NONNEGINT:pid}\])?:)?(?: |$)%{DATA:message}\r?\n?$`

// NewGrok returns a decoder that gives the captures of a grok pattern.
func NewGrok(o *format.DecodeOptions) (format.Decoder, error) {
	g, err := compileGrok(cmp.Or(o.Grok, "%{GREEDYDATA:body}"), o.Fields, o.GrokDefinitions)
	if err != nil {
		return nil, err
	}
	g.noteCaptured(o)
	return g, nil
}

// NewSyslog returns the decoder of BSD syslog lines.
func NewSyslog(o *format.DecodeOptions) (format.Decoder, error) {
	fields := o.Fields
	if fields == nil {
		fields, _ = column.ParseFields("timestamp,logsource,program,message,pid")
	}
	g, err := compileGrok(syslogPattern, fields, nil)
	if err != nil {
		return nil, err
	}
	g.mismatch = errors.New("the message is not of the form Mon dd HH:mm:ss host program[pid]: text")
	g.noteCaptured(o)
	return g, nil
}

// noteCaptured lets NeverFound name the declared fields that no part of the pattern captures.
func (g *grok) noteCaptured(o *format.DecodeOptions) {
	o.TrackFields()
	for i := range o.Fields {
		o.NoteField(i, g.groups[i] != nil)
	}
}

func compileGrok(pattern string, fields []column.Field, definitions map[string]string) (*grok, error) {
	e := expander{
		reference: regexp.MustCompile(`%\{(\w+)(?::([^:{}]+))?(?::(\w+))?\}|\(\?P?<([\w.@\[\]-]+)>`),
		libraries: []map[string]string{
			definitions, patterns.Syslog, patterns.Squid, patterns.Ruby, patterns.Redis, patterns.Rails, patterns.PostgreSQL,
			patterns.MongoDB, patterns.MCollective, patterns.Maven, patterns.Junos, patterns.Java, patterns.Firewalls,
			patterns.Httpd, patterns.HAProxy, patterns.Exim, patterns.Bro, patterns.Bind9, patterns.AWS, patterns.Default,
		},
	}
	// A dot takes line breaks too, or GREEDYDATA would cut a stack trace short.
	expanded := "(?s)" + e.expand(pattern, nil)
	if e.err != nil {
		return nil, e.err
	}
	expression, err := regexp.Compile(expanded)
	if err != nil {
		return nil, fmt.Errorf("%.200s (patterns are RE2, which has no look-around)", err.Error())
	}
	if fields == nil {
		if fields = e.captures; fields == nil {
			return nil, errors.New("the pattern captures nothing; name a part, as in %{WORD:verb}")
		}
	}
	g := &grok{expression, fields, make([][]int, len(fields)), errors.New("the message does not match the pattern")}
	for i, f := range fields {
		for group, name := range expression.SubexpNames() {
			if name == groupName(e.capture(f.Name)) {
				g.groups[i] = append(g.groups[i], group)
			}
		}
	}
	return g, nil
}

func (g *grok) AppendJSON(dst, message []byte) ([]byte, error) {
	match := g.expression.FindSubmatchIndex(message)
	if match == nil {
		return dst, g.mismatch
	}
	return format.AppendFields(dst, g.fields, func(dst []byte, i int, t *column.Type) ([]byte, error) {
		for _, group := range g.groups[i] {
			if start, end := match[2*group], match[2*group+1]; start >= 0 {
				return format.AppendCell(dst, t, message[start:end], start == end && t.Kind != column.Any && t.Kind != column.String)
			}
		}
		return t.Append(dst, nil)
	})
}

// An expander replaces %{PATTERN:name:type} by a regular expression, and lists the names in order.
type expander struct {
	reference *regexp.Regexp
	libraries []map[string]string
	captures  []column.Field
	size      int
	err       error
}

// maxExpansion stops definitions that double at each step.
const maxExpansion = 4 << 20

func groupName(capture int) string { return fmt.Sprint("capture", capture) }

func (e *expander) capture(name string) int {
	return slices.IndexFunc(e.captures, func(f column.Field) bool { return f.Name == name })
}

func (e *expander) expand(pattern string, within []string) string {
	if e.size += len(pattern) + 1; e.size > maxExpansion {
		e.err = errors.New("the pattern is too large once its names are expanded")
	}
	return e.reference.ReplaceAllStringFunc(pattern, func(reference string) string {
		parts := e.reference.FindStringSubmatch(reference)
		syntax, name, hint := parts[1], parts[2], parts[3]
		if syntax == "" {
			return e.open(parts[4], "")
		}
		library := slices.IndexFunc(e.libraries, func(l map[string]string) bool { return l[syntax] != "" })
		switch {
		case e.err != nil:
		case library < 0:
			e.err = fmt.Errorf("there is no pattern %s; --grok-define can add it", syntax)
		case slices.Contains(within, syntax):
			e.err = fmt.Errorf("the pattern %s is defined by itself", syntax)
		default:
			return e.open(name, hint) + e.expand(e.libraries[library][syntax], append(within, syntax)) + ")"
		}
		return ""
	})
}

// open starts a group, which captures if it has a name.
func (e *expander) open(name, hint string) string {
	if name == "" {
		return "(?:"
	}
	if e.capture(name) < 0 {
		f := column.Field{Name: strings.ToValidUTF8(name, "?")}
		switch hint { // Logstash's int and float have 64 bits
		case "":
		case "int":
			f.Type.Kind = column.BigInt
		case "float":
			f.Type.Kind = column.Double
		default:
			var err error
			if f.Type, err = column.ParseType(hint); err != nil {
				e.err = err
			}
		}
		e.captures = append(e.captures, f)
	}
	return "(?P<" + groupName(e.capture(name)) + ">"
}
