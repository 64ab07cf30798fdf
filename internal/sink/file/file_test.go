package filesink

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"kpipe/internal/app"
	"kpipe/internal/delivery"
	"kpipe/internal/delivery/filestore"
	"kpipe/internal/stream"
)

// A fileJob copies partition 0 of topic t to a file.
type fileJob struct {
	t               *testing.T
	out, checkpoint string
}

func newFileJob(t *testing.T) fileJob {
	dir := t.TempDir()
	return fileJob{t, filepath.Join(dir, "out"), filepath.Join(dir, "ckpt")}
}

func (j fileJob) must(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatal(err)
	}
}

func (j fileJob) state() *delivery.State {
	state, err := filestore.New(j.checkpoint).Load(j.t.Context())
	j.must(err)
	return state
}

func at(offset int64) stream.Offsets { return stream.Offsets{"t": {0: offset}} }

func row(offset int64) string {
	line, _ := stream.AppendRecord(nil, &stream.Record{Topic: "t", Offset: offset, Value: []byte(`{"a":{"b":1}}`)})
	return string(line)
}

func (j fileJob) begin() (*File, error) {
	f := New(new(app.Files), j.out, filestore.New(j.checkpoint))
	return f, f.Begin(j.t.Context(), &stream.Mark{Run: rand.Text(), Offsets: at(0), Source: &stream.Source{Topics: "t"}})
}

// rerun gives the file this text, and returns what a run that reads nothing leaves of it.
func (j fileJob) rerun(text string) (left string, refused bool) {
	j.must(os.WriteFile(j.out, []byte(text), 0o666))
	f, err := j.begin()
	j.must(f.Close())
	after, readErr := os.ReadFile(j.out)
	j.must(readErr)
	return string(after), err != nil
}

// killed commits row 0, writes rows 1 and 2, and ends without a commit.
func killed(t *testing.T) fileJob {
	j := newFileJob(t)
	f, err := j.begin()
	j.must(err)
	_, err = f.Write([]byte(row(0)))
	j.must(err)
	j.must(f.EndWave(t.Context(), &stream.Mark{Offsets: at(1)}))
	_, err = f.Write([]byte(row(1) + row(2)))
	j.must(err)
	j.must(f.Close())
	return j
}

func TestAWriteThatWasCutAnywhereIsUndone(t *testing.T) {
	written := row(1) + row(2)
	for n := 0; n <= len(written); n += 7 {
		if left, refused := killed(t).rerun(row(0) + written[:n]); refused || left != row(0) {
			t.Errorf("a tail of %d bytes left %q; refused: %t", n, left, refused)
		}
	}
}

func TestALineAppendedAfterAKillIsKept(t *testing.T) {
	written := row(1) + row(2)
	for n := 0; n <= len(written); n += 7 {
		text := row(0) + written[:n] + "{\"mine\":1}\n"
		if left, refused := killed(t).rerun(text); left != text || refused != (n > 0) {
			t.Errorf("a tail of %d bytes left %q; refused: %t", n, left, refused)
		}
	}
}

// A note that a power cut has left behind must not make the job's own rows look like someone else's.
func TestANoteFromAnEarlierBootIsNotUsed(t *testing.T) {
	j := killed(t)
	j.must(os.WriteFile(j.checkpoint+app.LockSuffix, []byte(`{"id":"`+j.state().ID+`","wave":1,"out_end":1,"boot":"earlier"}`), 0o666))
	if left, refused := j.rerun(row(0) + row(1)); refused || left != row(0) {
		t.Errorf("left %q; refused: %t", left, refused)
	}
}

// The first release kept only a length, and an empty lock file.
func TestABareLengthResumes(t *testing.T) {
	length := func(text string) delivery.Receipt { return fmt.Append(nil, len(text)) }
	two := row(0) + row(1)
	for name, c := range map[string]struct {
		pending    *delivery.Wave
		text, want string
		refused    bool
	}{
		"finished":         {nil, row(0), row(0), false},
		"killed in a wave": {nil, two + row(2)[:70], row(0), false},
		"pending":          {&delivery.Wave{Number: 2, Offsets: at(2), Receipt: length(two)}, two + row(2), two, false},
		"appended to":      {nil, row(0) + "mine\n", row(0) + "mine\n", false},
		"both":             {nil, two + "mine\n", two + "mine\n", true},
		"replaced":         {nil, "x" + two, "x" + two, true},
	} {
		j := newFileJob(t)
		state := delivery.State{
			ID: "ID", Source: stream.Source{Topics: "t"}, Destination: "file " + j.out,
			Done: delivery.Wave{Number: 1, Offsets: at(1), Receipt: length(row(0))}, Pending: c.pending,
		}
		text, err := state.Encode()
		j.must(err)
		j.must(os.WriteFile(j.checkpoint, text, 0o666))
		if left, refused := j.rerun(c.text); left != c.want || refused != c.refused {
			t.Errorf("%s: left %q; refused: %t", name, left, refused)
		}
	}
}
