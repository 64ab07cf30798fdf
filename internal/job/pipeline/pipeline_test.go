package pipeline

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kpipe/internal/testenv"
)

func TestBashReadsQuotedWordsBack(t *testing.T) {
	bash := testenv.Program(t, "bash")
	piece := rapid.SampledFrom(append(strings.Split("' \" $ ( ) ` \\ ! * ? ~ # { } , ; & | < > = [ ] a 0 é 中", " "), " ", "\n", "\r", "\t", "\x01", "\x7f", "\xff", "\u202e"))
	word := rapid.Map(rapid.SliceOfN(piece, 0, 6), func(pieces []string) string { return strings.Join(pieces, "") })
	testenv.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(word, 20, 40).Draw(t, "words")
		p := Pipeline{Stages: []*Stage{{Program: "printf", Operands: append([]string{`%s\0`}, words...)}}}
		out, err := exec.Command(bash, "-c", p.Script(nil)).Output()
		if got := strings.Split(string(out), "\x00"); err != nil || !slices.Equal(got[:len(got)-1], words) {
			t.Fatalf("%s gave %q, %v", p.Script(nil), got, err)
		}
	})
}

func TestCauseIsTheFailureThatNoOtherProvoked(t *testing.T) {
	for _, c := range []struct {
		endings []ending
		want    int
	}{
		{[]ending{{0, 0}, {1, 0}}, 0},
		{[]ending{{2, 4}, {0, 141}, {1, 3}}, 3},
		{[]ending{{1, 4}, {0, 137}}, 137},
		{[]ending{{0, 141}, {1, 141}, {2, 1}}, 1},
		{[]ending{{0, 141}, {1, 141}}, 141},
		{[]ending{{2, 4}, {1, 4}, {0, 4}}, 4},
		{[]ending{{0, 141}, {1, 4}}, 4},
		{[]ending{{1, 2}, {0, 1}}, 2},
		{[]ending{{0, 1}, {1, 2}}, 1},
	} {
		if got := cause(c.endings).status; got != c.want {
			t.Errorf("%v gave %d, want %d", c.endings, got, c.want)
		}
	}
}
