package delivery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"kpipe/internal/app"
	"kpipe/internal/stream"
)

var errInjected = errors.New("injected")

// A world is a destination and a store that outlive runs. It logs each step, and can fail one.
type world struct {
	mu       sync.Mutex // of steps, which a test reads while a run waits for a timer
	steps    []string
	failAt   int  // the number of the step to fail, from 1
	failLate bool // that step takes effect before it fails

	committed []int // rows
	receipt   string
	forgot    bool // Settle cannot tell
	saved     []byte
	held      bool
}

func (w *world) step(name string, effect func()) error {
	w.mu.Lock()
	w.steps = append(w.steps, name)
	fails := len(w.steps) == w.failAt
	w.mu.Unlock()
	if !fails || w.failLate {
		effect()
	}
	if fails {
		return errInjected
	}
	return nil
}

func (w *world) log() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.steps, ", ")
}

// Write is stdout, which gets only marks.
func (w *world) Write(line []byte) (int, error) {
	wave, _, _ := strings.Cut(strings.TrimPrefix(string(line), `{"__wave__":`), ",")
	return len(line), w.step("pass "+wave, func() {})
}

// done returns the offset that the checkpoint shows as committed.
func (w *world) done() int64 {
	if state, _ := (fakeStore{w}).Load(context.Background()); state != nil {
		return state.Done.Offsets["t"][0]
	}
	return 0
}

type fakeStore struct{ *world }

func (fakeStore) String() string                       { return "fake" }
func (fakeStore) RefuseOlder(*State) error             { return nil }
func (s fakeStore) Held(context.Context) (bool, error) { return s.held, nil }
func (s fakeStore) Acquire(context.Context) error      { return s.step("acquire", func() { s.held = true }) }

func (s fakeStore) Close() error {
	s.held = false
	return nil
}

func (s fakeStore) Load(context.Context) (*State, error) {
	if s.saved == nil {
		return nil, nil
	}
	return Decode("fake", s.saved)
}

func (s fakeStore) Save(_ context.Context, state *State) error {
	text, err := state.Encode()
	name := fmt.Sprint("save ", state.Done.Offsets["t"][0])
	if state.Pending != nil {
		name += fmt.Sprint(" pending ", state.Pending.Offsets["t"][0])
	}
	return errors.Join(err, s.step(name, func() { s.saved = text }))
}

type numbers struct{ list []int }

func (n *numbers) Len() int        { return len(n.list) }
func (n *numbers) Truncate(to int) { n.list = n.list[:to] }
func (n *numbers) Reset()          { n.Truncate(0) }

var numberStage = stream.Stage[*numbers]{
	NewOutput: func() *numbers { return new(numbers) },
	NewWorker: func() stream.Worker[*numbers] {
		return func(row *stream.Row, out *numbers) error {
			n, err := strconv.Atoi(string(row.Members[0].Value))
			out.list = append(out.list, n)
			return err
		}
	},
}

type fakeSink struct {
	*world
	env     *app.Env
	written []int
	staged  string
}

func (*fakeSink) Name() string                          { return "fake" }
func (s *fakeSink) Open(context.Context, Session) error { return s.step("open", func() {}) }
func (s *fakeSink) Abort(context.Context) error         { return s.step("abort", func() { s.written = nil }) }

func (s *fakeSink) Write(_ context.Context, out *numbers) error {
	return s.step(fmt.Sprint("write ", out.list), func() { s.written = append(s.written, out.list...) })
}

func (s *fakeSink) Stage(_ context.Context, wave int64) (Receipt, error) {
	s.staged = fmt.Sprint(wave)
	return Receipt(s.staged), s.step("stage", func() {})
}

func (s *fakeSink) Commit(context.Context) error {
	return s.step("commit", func() {
		s.env.Stats.Written.Add(int64(len(s.written)))
		s.committed, s.receipt, s.written = slices.Concat(s.committed, s.written), s.staged, nil
	})
}

func (s *fakeSink) Settle(_ context.Context, _ string, pending Wave) (bool, error) {
	if s.forgot {
		return false, ErrUnknown
	}
	return string(pending.Receipt) == s.receipt, s.step("settle", func() {})
}

// A run is the commit loop on a pipe. It needs a synctest bubble.
type run struct {
	env   *app.Env
	stdin *io.PipeWriter
	id    string
	next  int64 // the offset after the last row sent
	ended chan error
}

func (w *world) start(t *testing.T, o Options) *run {
	stdin, feed := io.Pipe()
	r := &run{stdin: feed, id: fmt.Sprint("run", len(w.steps)), ended: make(chan error, 1)}
	r.env = app.NewEnv(t.Context(), "test", app.Host{Stdin: stdin, Stdout: w})
	go func() {
		err := Run(r.env, o, numberStage, &fakeSink{world: w, env: r.env})
		_ = stdin.Close()
		r.ended <- err
	}()
	return r
}

// send writes one line for each word, and lets the loop finish with it. A number is the row at that
// offset, x is a dirty row, and m2, last2 and stop2 are marks of wave 2.
func (r *run) send(words string) *run {
	for word := range strings.FieldsSeq(words) {
		kind := strings.TrimRight(word, "0123456789")
		n, _ := strconv.ParseInt(word[len(kind):], 10, 64)
		line := fmt.Appendf(nil, "{\"n\":%d}\n", n)
		switch kind {
		case "":
			r.next = n + 1
		case "x":
			line = []byte("{\"n\":\"x\"}\n")
		default:
			mark := stream.Mark{Wave: n, Run: r.id, Last: kind == "last", Stopped: kind == "stop", Offsets: stream.Offsets{"t": {0: r.next}}}
			mark.Source = &stream.Source{Topics: "t"}
			line = mark.Append(nil)
		}
		_, _ = r.stdin.Write(line) // the loop may have ended
		synctest.Wait()
	}
	return r
}

func (r *run) end() error {
	_ = r.stdin.Close()
	return <-r.ended
}

// expectError wants no error if the text is empty.
func expectError(t *testing.T, err error, kind stream.Kind, text string) {
	t.Helper()
	got, _ := stream.KindOf(err)
	if (err != nil) != (text != "") || err != nil && (got != kind || !strings.Contains(err.Error(), text)) {
		t.Errorf("got error %v of kind %d; want %q of kind %d", err, got, text, kind)
	}
}

func (w *world) expect(t *testing.T, steps string) {
	t.Helper()
	if w.log() != steps {
		t.Errorf("the steps are\n%s\nwant\n%s", w.log(), steps)
	}
}
