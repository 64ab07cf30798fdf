package log

import (
	"bytes"
	"fmt"
	"regexp/syntax"
	"strconv"
	"sync"
	"unicode/utf8"
)

// A matcher finds what package regexp would, but for two things that it cannot do: it keeps a group from
// starting or ending inside a value, and it reports every capture of a group that repeats.
//
// It backtracks, and never tries one branch twice at one position, so its time is linear in the message.
type matcher struct {
	steps    []step
	start    uint32
	prefix   []byte // with which every match starts
	anchored bool
	searches sync.Pool
}

// A step is one instruction of the compiled expression.
type step struct {
	syntax.Inst
	ascii    [utf8.RuneSelf]bool // the characters that it takes
	wildcard bool                // it is a loop over almost any character, such as .* or \S+
	group    *group              // which it opens or closes
}

// A group is a part of the expression that is captured, or has a boundary, or both.
type group struct {
	boundary *boundary
	capture  *capture
}

// A mark says where a captured group opened or closed.
type mark struct {
	step *step
	at   int
}

func (m mark) opens() bool { return m.step.Arg%2 == 0 }

// newMatcher compiles an expression in which groups[i] is the group named i.
func newMatcher(expression string, groups []group) (*matcher, error) {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	names := tree.CapNames()
	prog, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	prefix, _ := prog.Prefix()
	m := &matcher{steps: make([]step, len(prog.Inst)), start: uint32(prog.Start), prefix: []byte(prefix), anchored: prog.StartCond()&syntax.EmptyBeginText != 0}
	m.searches.New = func() any { return &search{tried: make([][]uint64, len(m.steps)*int(edgeCount))} }
	for pc, inst := range prog.Inst {
		s := &m.steps[pc]
		s.Inst = inst
		switch inst.Op {
		case syntax.InstCapture:
			if i, err := strconv.Atoi(names[inst.Arg/2]); err == nil {
				s.group = &groups[i]
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			for c := range s.ascii {
				s.ascii[c] = inst.MatchRune(rune(c))
			}
			next := &prog.Inst[inst.Out]
			s.wildcard = inst.MatchRune(utf8.MaxRune) && next.Op == syntax.InstAlt && (int(next.Out) == pc || int(next.Arg) == pc)
		}
	}
	return m, nil
}

// An edge is what a boundary needs to know of the position. A value may be cut only where the pattern
// spells out the character beyond the cut, as %{INT}\.%{INT} does.
type edge uint8

const (
	afterWildcard edge = iota // or at the start of the match
	afterSpelled
	afterCut // the next character must be spelled out
	edgeCount
)

// A branch is where to go on if the present path fails. It stands for each position from last down to first.
type branch struct {
	pc                 uint32
	first, last, marks int32
	edge               edge
}

// A search holds the memory for matching one message.
type search struct {
	marks    []mark
	branches []branch
	tried    [][]uint64 // for each step and edge, a bit for each position
	used     []int      // the indexes of those that are not empty
	words    int        // their total length
}

// maxSearch bounds a search's memory, in bytes.
const maxSearch = 256 << 20

var errSearchTooLarge = fmt.Errorf("the message is too long for this pattern: matching it would take more than %d MiB", maxSearch>>20)

// find leaves the marks of the leftmost match in s.
func (m *matcher) find(s *search, message []byte) (found bool, err error) {
	for _, i := range s.used {
		s.tried[i] = s.tried[i][:0]
	}
	s.used, s.words = s.used[:0], 0
	for at := 0; ; {
		skipped := bytes.Index(message[at:], m.prefix)
		if skipped < 0 {
			return false, nil
		}
		at += skipped
		s.branches = append(s.branches[:0], branch{pc: m.start, first: int32(at), last: int32(at)})
		for len(s.branches) > 0 {
			if m.follow(s, message) {
				return true, nil
			}
			if s.tooLarge() {
				return false, errSearchTooLarge
			}
		}
		if m.anchored || at == len(message) {
			return false, nil
		}
		_, size := utf8.DecodeRune(message[at:])
		at += size
	}
}

func (s *search) tooLarge() bool { return 8*s.words+20*len(s.branches)+16*len(s.marks) > maxSearch }

// follow takes the latest branch, and goes on from it until the match ends or fails.
func (m *matcher) follow(s *search, message []byte) bool {
	b := &s.branches[len(s.branches)-1]
	pc, at, e := b.pc, int(b.last), b.edge
	s.marks = s.marks[:b.marks]
	b.last--
	if b.last < b.first {
		s.branches = s.branches[:len(s.branches)-1]
	}
	for {
		st := &m.steps[pc]
		switch st.Op {
		case syntax.InstFail:
			return false
		case syntax.InstMatch:
			return e != afterCut
		case syntax.InstNop:
		case syntax.InstAlt, syntax.InstAltMatch:
			state := int(pc)*int(edgeCount) + int(e)
			if !s.firstTry(state, at) || !s.push(st.Arg, int32(at), e) {
				return false
			}
			if body := &m.steps[st.Out]; body.Out == pc && e == body.edgeInRun() {
				at = s.run(body, state, message, at)
			}
		case syntax.InstEmptyWidth:
			if !st.MatchEmptyWidth(lastRune(message[:at]), firstRune(message[at:])) {
				return false
			}
		case syntax.InstCapture:
			if st.group == nil {
				break
			}
			here := mark{st, at}
			switch st.group.boundary.cut(message[:at], message[at:]) {
			case forbidden:
				return false
			case ifSpelled:
				if !here.opens() {
					e = afterCut
				} else if e == afterWildcard {
					return false
				}
			case clean:
			}
			if st.group.capture != nil {
				s.marks = append(s.marks, here)
			}
		default:
			size := st.take(message[at:])
			if size == 0 || st.wildcard && e == afterCut {
				return false
			}
			at, e = at+size, afterSpelled
			if st.wildcard && st.take(message[at:]) > 0 { // else its own class ends it here
				e = afterWildcard
			}
		}
		pc = st.Out
	}
}

// run is a shortcut for a greedy loop over one class. It passes the ASCII characters that follow would
// take one by one with no change of edge, and extends the latest branch over them.
func (s *search) run(body *step, state int, message []byte, at int) int {
	for at+1 < len(message) && message[at]|message[at+1] < utf8.RuneSelf &&
		body.ascii[message[at]] && body.ascii[message[at+1]] && s.firstTry(state, at+1) {
		at++
	}
	s.branches[len(s.branches)-1].last = int32(at)
	return at
}

func (st *step) edgeInRun() edge {
	if st.wildcard {
		return afterWildcard
	}
	return afterSpelled
}

// take returns the size of text's first character, or 0 if the step does not take it.
func (st *step) take(text []byte) int {
	switch {
	case len(text) == 0:
	case text[0] >= utf8.RuneSelf:
		if r, size := utf8.DecodeRune(text); st.MatchRune(r) {
			return size
		}
	case st.ascii[text[0]]:
		return 1
	}
	return 0
}

func (s *search) firstTry(i, at int) bool {
	if missing := at/64 + 1 - len(s.tried[i]); missing > 0 {
		if len(s.tried[i]) == 0 {
			s.used = append(s.used, i)
		}
		s.tried[i], s.words = append(s.tried[i], make([]uint64, missing)...), s.words+missing
	}
	word, bit := &s.tried[i][at/64], uint64(1)<<(at%64)
	first := *word&bit == 0
	*word |= bit
	return first
}

// push notes a branch, unless the search has grown too large.
func (s *search) push(pc uint32, at int32, e edge) bool {
	marks := int32(len(s.marks))
	if n := len(s.branches); n > 0 {
		if b := &s.branches[n-1]; b.pc == pc && b.last+1 == at && b.marks == marks && b.edge == e {
			b.last = at
			return true
		}
	}
	s.branches = append(s.branches, branch{pc, at, at, marks, e})
	return !s.tooLarge()
}
