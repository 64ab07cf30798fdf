package hocon

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"kpipe/internal/job/setting"
)

// maxWork bounds the steps and bytes of a resolution, since each substitution can double a file.
const maxWork = 64 << 20

// placeholder is a variable within quotes, and its default.
var placeholder = regexp.MustCompile(`\$\{([\w.-]+)(:[^{}]*)?\}`)

type resolver struct {
	root    *value
	vars    *setting.Vars
	open    map[*value]bool // being resolved, and so hidden from substitutions
	shared  map[*value]bool // substituted somewhere
	helpers []helper
	work    int
	err     error
}

// A helper is a top-level value, which may be there only to be substituted.
type helper struct {
	*value
	node *setting.Node
}

func (r *resolver) run() (*setting.Node, error) {
	root := r.resolve(r.root)
	if r.err != nil {
		return nil, r.err
	}
	for _, h := range r.helpers {
		if r.shared[h.value] {
			h.node.Skip()
		}
	}
	mergeRoot(root)
	return root, nil
}

func (r *resolver) spend(line, work int) bool {
	r.work += work
	if r.err == nil && (r.work > maxWork || len(r.open) > 2*setting.MaxDepth) {
		r.err = setting.SyntaxError(line, "the file has too many values, or its substitutions multiply them")
	}
	return r.err == nil
}

// resolve returns nil for an optional substitution that finds nothing.
func (r *resolver) resolve(v *value) *setting.Node {
	const nodeCost = 128
	if !r.spend(v.line, nodeCost) {
		return nil
	}
	r.open[v] = true
	defer delete(r.open, v)
	var joined *setting.Node
	var text strings.Builder
	for _, p := range v.pieces {
		if p.kind == space {
			text.WriteString(p.text)
			continue
		}
		n := r.piece(v, p)
		if n == nil || !r.spend(v.line, len(n.Value)+1) {
			continue
		}
		text.WriteString(n.Value)
		if joined == nil {
			joined = n
		} else {
			r.join(joined, n, v.line)
		}
	}
	if joined == nil {
		return nil
	}
	joined.Line, joined.Value = v.line, ""
	if joined.Kind == setting.Scalar {
		joined.Value = text.String()
	}
	return joined
}

func (r *resolver) join(n, next *setting.Node, line int) {
	n.Join(next.Trace)
	switch {
	case n.Kind <= setting.Scalar && next.Kind <= setting.Scalar || n.Problem != "":
		n.Kind, n.Children = setting.Scalar, nil
	case n.Kind == next.Kind:
		n.Children = append(n.Children, next.Children...)
	case r.err == nil:
		r.err = setting.SyntaxError(line, "text, blocks and lists cannot be joined to each other; is a comma or a line break missing?")
	}
}

func (r *resolver) piece(v *value, p piece) *setting.Node {
	n := &setting.Node{Kind: setting.Scalar, Value: p.text}
	switch p.kind {
	case bare:
		if p.text == "null" && len(v.pieces) == 1 {
			return &setting.Node{}
		}
	case quoted:
		n.Value = setting.Replace(placeholder, p.text, func(groups []string) string {
			if text, ok := r.vars.Lookup(groups[1], &n.Trace); ok {
				return text
			}
			if groups[2] != "" && !slices.Contains([]string{"env", "file", "dir"}, groups[1]) { // those are Kafka's own providers
				return groups[2][1:]
			}
			if groups[2] == "" {
				n.Miss(groups[1])
			}
			return groups[0]
		})
	case reference, optionalReference:
		return r.substitute(v, p)
	default:
		n.Kind = setting.Object
		if p.kind == array {
			n.Kind = setting.Array
		}
		for _, f := range p.fields {
			child := r.resolve(f.value)
			if child == nil {
				continue
			}
			n.Children = append(n.Children, setting.Member{Name: f.name, Node: child})
			if v == r.root && section(f.name) != "env" && !holdsPlugins(f.name) {
				r.helpers = append(r.helpers, helper{f.value, child})
			}
		}
	}
	return n
}

// substitute looks in --var, then in the file, then in the environment.
func (r *resolver) substitute(v *value, p piece) *setting.Node {
	name, fallback, hasFallback := strings.Cut(p.text, ":")
	s := search{resolver: r, line: v.line}
	s.fromRoot(name)
	n := &setting.Node{Kind: setting.Scalar}
	var ok bool
	n.Value, ok = r.vars.Lookup(name, &n.Trace)
	if ok {
		return n
	}
	if inFile := r.latest(s.found); inFile != nil {
		return inFile
	}
	n.Value, ok = os.LookupEnv(name)
	switch {
	case ok:
	case hasFallback:
		n.Value = fallback
	case p.kind == optionalReference:
		return nil
	default:
		n.Value = "${" + name + "}"
		n.Miss(name)
	}
	return n
}

// latest returns what the values of one name come to: the last that is set, and if it is a block,
// the blocks before it too.
func (r *resolver) latest(values []*value) (last *setting.Node) {
	for _, v := range slices.Backward(values) {
		switch n := r.resolve(v); {
		case n == nil:
		case n.Kind != setting.Object:
			return cmp.Or(last, n)
		case last == nil:
			last = n
		default:
			last.Children = append(n.Children, last.Children...)
		}
	}
	return last
}

// A search collects the values that a file gives to one path, in their order.
type search struct {
	*resolver
	line      int
	found     []*value
	following []*value // blocks whose substitutions it is looking into
	ended     bool     // at a value that refers to itself, and so sees only those before it
}

func (s *search) fromRoot(path string) {
	for _, f := range s.root.pieces[0].fields {
		before := len(s.found)
		s.in(f, path)
		if len(s.found) > before {
			s.shared[f.value] = true
		}
	}
}

func (s *search) in(f field, path string) {
	if s.ended || !s.spend(s.line, 1+len(s.following)) {
		return
	}
	if f.name == path {
		s.ended = s.open[f.value]
		if !s.ended {
			s.found = append(s.found, f.value)
		}
		return
	}
	rest, within := strings.CutPrefix(path, f.name)
	if !within || !strings.HasPrefix(rest, ".") {
		return
	}
	for _, p := range f.pieces {
		switch {
		case p.kind == object:
			for _, inner := range p.fields {
				s.in(inner, rest[1:])
			}
		case (p.kind == reference || p.kind == optionalReference) && !slices.Contains(s.following, f.value):
			s.spend(s.line, len(p.text)+len(rest))
			s.following = append(s.following, f.value)
			s.fromRoot(p.text + rest)
			s.following = s.following[:len(s.following)-1]
		}
	}
}
