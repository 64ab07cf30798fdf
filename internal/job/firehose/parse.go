package firehose

import (
	"os"
	"regexp"
	"strings"

	"kpipe/internal/job/setting"
)

var (
	assignment       = regexp.MustCompile(`^(?:export[ \t]+)?([A-Za-z_]\w*)[ \t]*=`)
	variableOrEscape = regexp.MustCompile(`\$\{(\w+)(:?-[^}]*)?\}|\\(["\\$])`)
	comment          = regexp.MustCompile(`[ \t]#.*`)
	isSetting        = regexp.MustCompile(`^(SOURCE|SINK|INPUT|SCHEMA|ERROR|DLQ|FILTER)_`).MatchString
)

// Parse reads an environment file: NAME=VALUE lines, as Docker, systemd or a shell takes them.
// A variable given by --var replaces the file's setting of that name, or adds one.
func Parse(text string, vars *setting.Vars) (*setting.Node, error) {
	p := &parser{vars: vars, known: map[string]*setting.Node{}}
	root := &setting.Node{Kind: setting.Object}
	for line := 1; text != ""; line++ {
		text = strings.TrimLeft(text, " \t\ufeff")
		first, rest, _ := strings.Cut(text, "\n")
		if first == "" || first[0] == '#' {
			text = rest
			continue
		}
		match := assignment.FindStringSubmatch(first)
		if match == nil {
			return nil, setting.SyntaxError(line, "expected NAME=VALUE")
		}
		n := &setting.Node{Kind: setting.Scalar, Line: line}
		rest, ok := p.value(n, text[len(match[0]):])
		if !ok {
			return nil, setting.SyntaxError(line, "the value's quote is not closed, or text follows it")
		}
		line += strings.Count(strings.TrimSuffix(text[:len(text)-len(rest)], "\n"), "\n")
		p.override(match[1], n)
		text, p.known[match[1]], root.Children = rest, n, append(root.Children, setting.Member{Name: match[1], Node: n})
	}
	for _, name := range vars.Names() {
		if n := (&setting.Node{Kind: setting.Scalar}); p.known[name] == nil && isSetting(name) {
			p.override(name, n)
			root.Children = append(root.Children, setting.Member{Name: name, Node: n})
		}
	}
	return root, nil
}

type parser struct {
	vars  *setting.Vars
	known map[string]*setting.Node
	grown int
}

func (p *parser) override(name string, n *setting.Node) {
	var trace setting.Trace
	if value, ok := p.vars.Lookup(name, &trace); ok {
		n.Value, n.Trace = value, trace
	}
}

// value reads one value and returns the text after its last line.
func (p *parser) value(n *setting.Node, spaced string) (rest string, ok bool) {
	text := strings.TrimLeft(spaced, " \t")
	if text == "" || text[0] != '"' && text[0] != '\'' {
		line, rest, _ := strings.Cut(spaced, "\n")
		n.Value = p.expand(strings.TrimSpace(comment.ReplaceAllString(line, "")), false, &n.Trace)
		return rest, true
	}
	end := 1
	for ; end < len(text) && text[end] != text[0]; end++ {
		if text[end] == '\\' && text[0] == '"' {
			end++
		}
	}
	if end >= len(text) {
		return "", false
	}
	n.Value = text[1:end]
	if text[0] == '"' {
		n.Value = p.expand(n.Value, true, &n.Trace)
	}
	after, rest, _ := strings.Cut(text[end+1:], "\n")
	after = strings.TrimSpace(after)
	return rest, after == "" || after[0] == '#'
}

// expand fills in ${NAME} from --var, an earlier line or the environment. Backslashes escape only within quotes.
func (p *parser) expand(text string, quoted bool, trace *setting.Trace) string {
	const maxGrowth = 16 << 20 // each line can double the last
	return setting.Replace(variableOrEscape, text, func(groups []string) string {
		name := groups[1]
		if name == "" && quoted {
			return groups[3]
		} else if name == "" {
			return groups[0]
		}
		value, ok := p.vars.Lookup(name, trace)
		if earlier := p.known[name]; earlier != nil {
			value, ok = earlier.Value, true
			if !isSetting(name) {
				earlier.Skip()
			}
			trace.Join(earlier.Trace)
		} else if !ok {
			value, ok = os.LookupEnv(name)
		}
		p.grown += len(value)
		switch {
		case p.grown > maxGrowth:
			trace.Fail("its variables grow too large")
			return ""
		case value == "" && groups[2] != "":
			_, fallback, _ := strings.Cut(groups[2], "-")
			return fallback
		case !ok:
			trace.Miss(name)
			return groups[0]
		}
		return value
	})
}
