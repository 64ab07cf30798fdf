package cdap

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/job/plan"
	"kpipe/internal/job/setting"
	"kpipe/internal/value"
)

// maxMacroDepth is CDAP's limit on macros in the values of macros.
const maxMacroDepth = 10

type macros struct {
	job   *plan.Job
	trace *setting.Trace
	depth int
}

// expand fills in ${name} and ${function(arguments)}, which may nest. A backslash before ${ makes it text.
func (m *macros) expand(text string) string {
	var out strings.Builder
	for m.trace.Problem == "" {
		before, rest, found := strings.Cut(text, "${")
		if !found {
			break
		}
		if plain, escaped := strings.CutSuffix(before, `\`); escaped {
			out.WriteString(plain + "${")
			text = rest
			continue
		}
		end := closing(rest)
		switch {
		case end < 0:
			m.trace.Fail("a macro has no closing }")
		case m.depth == maxMacroDepth || out.Len() > app.MaxConfig:
			m.trace.Fail("its macros nest more than 10 deep, or grow too large")
		default:
			inner := &macros{m.job, m.trace, m.depth + 1}
			out.WriteString(before + inner.evaluate(inner.expand(rest[:end])))
			text = rest[end+1:]
		}
	}
	return out.String() + text
}

func closing(text string) int {
	open := 0
	for i := range len(text) {
		if strings.HasPrefix(text[i:], "${") {
			open++
		} else if text[i] == '}' {
			open--
			if open < 0 {
				return i
			}
		}
	}
	return -1
}

func (m *macros) evaluate(macro string) string {
	function, arguments, isCall := strings.Cut(strings.TrimSuffix(macro, ")"), "(")
	switch {
	case !isCall:
		return m.expand(m.lookUp(macro))
	case function == "secure":
		return m.lookUp(arguments)
	case function == "logicalStartTime":
		return m.startTime(strings.Split(arguments, ","))
	}
	m.trace.Fail("the macro functions are secure and logicalStartTime")
	return ""
}

func (m *macros) lookUp(name string) string {
	raw, ok := m.job.Vars.Lookup(name, m.trace)
	if !ok {
		m.trace.Miss(name)
	}
	return raw
}

// startTime takes a pattern, an offset into the past such as 1d-4h+30m, and a zone, all optional.
func (m *macros) startTime(arguments []string) string {
	arguments = append(arguments, "", "")
	at, pattern, offset, zoneName := m.job.ScheduledAt, arguments[0], strings.ReplaceAll(arguments[1], " ", ""), strings.TrimSpace(arguments[2])
	if at.IsZero() {
		m.trace.Fail("logicalStartTime needs --scheduled-at")
	}
	term := regexp.MustCompile(`([+-]?\d{1,5})([smhd])`)
	if term.ReplaceAllString(offset, "") != "" {
		m.trace.Fail("logicalStartTime's offset is written like 1d-4h+30m")
	}
	for _, parts := range term.FindAllStringSubmatch(offset, -1) {
		n, _ := strconv.Atoi(parts[1]) // the pattern matched only digits
		at = at.Add(-time.Duration(n) * map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}[parts[2]])
	}
	if pattern == "" {
		return strconv.FormatInt(at.UnixMilli(), 10)
	}
	zone, zoneErr := app.ParseZone(zoneName) // UTC if there is none
	layout, err := value.ParsePattern(pattern)
	if err := cmp.Or(zoneErr, err); err != nil {
		m.trace.Fail("logicalStartTime: " + err.Error())
		return ""
	}
	return string(layout.Append(nil, at.In(zone)))
}
