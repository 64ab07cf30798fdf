package test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"kpipe/internal/sandbox/broker"
	"kpipe/internal/sandbox/mcfake"
)

// No source says how the service answers a reload or a second commit after a commit. With each
// plausible pair, a load either ends with every row once, or stops and asks for --resolve.
func TestRecoveryWithEveryAnswerAfterACommit(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		reload, secondCommit string
		needsResolve         bool
	}{
		{"kept", "conflict", false}, {"kept", "ok", false}, {"kept", "forgotten", false},
		{"normal", "conflict", true}, {"normal", "ok", false}, {"normal", "forgotten", true},
		{"no-status", "conflict", true}, {"no-status", "ok", false}, {"no-status", "forgotten", true},
		// After these reloads the client sends no second commit.
		{"forgotten", "ok", true}, {"not-found", "ok", true}, {"conflict", "ok", true}, {"expired", "ok", true},
	} {
		t.Run(c.reload+"_"+c.secondCommit, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			w.must(w.maxCompute().Behave("committed-session="+c.reload, "second-commit="+c.secondCommit))
			w.must(w.createTopic(broker.Topic{Name: w.prefix + "in", Partitions: 1}))
			w.must(os.WriteFile(w.path("rows"), []byte(strings.Join(recoveryRows, "\n")+"\n"), 0o666))
			write := words("kwrite -t %sin", w.prefix)
			write.stdin = w.path("rows")
			w.run(write)

			lost := recovery{w, "lost"}
			w.must(w.maxCompute().Inject(mcfake.Fault{On: mcfake.Commit, Do: mcfake.LoseReply}))
			if ended, _ := lost.try(""); ended == c.needsResolve {
				t.Errorf("after a lost reply, exit 0 is %v", ended)
			}
			lost.finish(c.needsResolve)

			// Killed with one partition committed, and the other's commit still on its way.
			killed := recovery{w, "killed"}
			w.must(w.maxCompute().Inject(mcfake.Fault{On: mcfake.Commit, Do: mcfake.Hold}))
			p := killed.start("")
			w.await("half of the wave", func() bool {
				rows, _ := w.maxCompute().Rows(killed.table)
				return len(rows) > 0 && w.maxCompute().Count(mcfake.Held) == 1
			})
			p.kill()
			killed.finish(c.needsResolve)
			w.maxCompute().Release()
			w.await("the late commit", func() bool { return w.maxCompute().Count(mcfake.Held) == 0 })
			killed.checkRows()
		})
	}
}

var recoveryRows = []string{`{"id":1,"p":"a"}`, `{"id":2,"p":"b"}`}

// A recovery is one checkpointed load of recoveryRows.
type recovery struct {
	*world
	table string
}

func (r recovery) start(flags string) *pipeline {
	return r.world.start(words("kcat-read -t %sin --checkpoint %s.json", r.prefix, r.table),
		words("kmc-sink --table %s --checkpoint %[1]s.json --create --column id:int --partition-by p --retries 2 --retry-backoff 1ms %s", r.table, flags))
}

func (r recovery) try(flags string) (succeeded bool, stderr string) {
	p := r.start(flags)
	codes, err := p.closeAndWait()
	r.must(err)
	return codesMatch("0", codes), p.stderr.String()
}

// finish runs the load again, as its user would.
func (r recovery) finish(needsResolve bool) {
	r.t.Helper()
	succeeded, stderr := r.try("")
	if strings.Contains(stderr, "--resolve committed") != needsResolve || succeeded == needsResolve {
		r.t.Fatalf("%s: exit 0 is %v, with %s", r.table, succeeded, stderr)
	}
	r.checkRows()
	if needsResolve {
		if !strings.Contains(stderr, "first delete its rows from every partition") {
			r.t.Errorf("%s: no warning about --resolve lost in %s", r.table, stderr)
		}
		if succeeded, stderr := r.try("--resolve committed"); !succeeded {
			r.t.Fatalf("%s: %s", r.table, stderr)
		}
		r.checkRows()
	}
}

func (r recovery) checkRows() {
	r.t.Helper()
	if rows, err := r.maxCompute().Rows(r.table); !slices.Equal(rows, recoveryRows) {
		r.t.Fatalf("%s has %v, error %v", r.table, rows, err)
	}
}
