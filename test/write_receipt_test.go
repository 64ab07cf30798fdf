package test

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	checkpoint "kpipe/internal/delivery"

	"kpipe/internal/delivery/filestore"
)

// copyWith copies "from" to "to" under a checkpoint, checks the exit codes, and returns stderr.
func (w *world) copyWith(path, want, flags string) string {
	w.t.Helper()
	p := w.start(words("kcat-read -t %sfrom --checkpoint %s", w.prefix, path), words("kwrite -t %sto --checkpoint %s %s", w.prefix, path, flags))
	if codes, err := p.closeAndWait(); err != nil || !codesMatch(want, codes) {
		w.t.Fatalf("exit %v, %v; want %s: %s", codes, err, want, &p.stderr)
	}
	return p.stderr.String()
}

// leavePending copies two more rows, but has the broker refuse their commit. It returns the receipt's group.
func (w *world) leavePending(path string) (group string) {
	w.t.Helper()
	w.run(kwriteRows("-t from"))
	var commits atomic.Int64 // the first is the baseline
	w.cluster().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.TransactionalIDAuthorizationFailed,
		When: func(kmsg.Request) bool { return commits.Add(1) == 2 }})
	w.copyWith(path, "*,1", "")
	state := w.loadCheckpoint(path)
	if state.Pending == nil {
		w.t.Fatalf("nothing is pending in %+v", state)
	}
	return "kpipe-" + state.ID
}

func (w *world) loadCheckpoint(path string) *checkpoint.State {
	w.t.Helper()
	state, err := filestore.New(w.path(path)).Load(context.Background())
	if err != nil || state == nil {
		w.t.Fatalf("checkpoint %+v, %v", state, err)
	}
	return state
}

// duplicate copies the checkpoint "ckpt".
func (w *world) duplicate(to string) {
	w.t.Helper()
	text, err := os.ReadFile(w.path("ckpt"))
	w.must(err)
	w.must(os.WriteFile(w.path(to), text, 0o666))
}

func (w *world) expectCopied(want int) {
	w.t.Helper()
	if got := len(w.read("-t %sto", w.prefix)); got != want {
		w.t.Fatalf("the copy has %d records, want %d", got, want)
	}
}

// A commit that the broker refuses leaves a pending wave, whose receipt the next run reads.
func TestWriteSettlesByItsReceipt(t *testing.T) {
	inWriteWorlds(t, func(t *testing.T, w *world) {
		w.leavePending("ckpt")
		w.copyWith("ckpt", "0", "")
		w.expectCopied(2)

		// Fencing must come first, or the deletion would race with the open transaction.
		group := w.leavePending("ckpt")
		if _, _, err := w.kafka(kgo.TransactionalID(group)).ProducerID(t.Context()); err != nil {
			t.Fatal(err)
		}
		if deleted, err := w.admin().DeleteGroup(t.Context(), group); err != nil || deleted.Err != nil {
			t.Fatal(deleted, err)
		}
		if said, want := w.copyWith("ckpt", "*,1", ""), "group "+group+", has expired"; !strings.Contains(said, want) || !strings.Contains(said, "offsets 2 to 3") {
			t.Errorf("stderr lacks %q or the offsets: %s", want, said)
		}
		w.copyWith("ckpt", "0", "--resolve lost")
		w.expectCopied(4)
	})
}

func TestWriteRefusesAnOldCheckpointWithAPendingWave(t *testing.T) {
	inWriteWorlds(t, func(t *testing.T, w *world) {
		refused := func(shown string) {
			t.Helper()
			for _, flags := range []string{"", "--resolve lost", "--resolve committed"} {
				said := w.copyWith("old", "*,1", flags)
				if !strings.Contains(said, "shows "+shown) || strings.Contains(said, "--resolve") || w.loadCheckpoint("old").Pending == nil {
					t.Errorf("with %q, want %q, no advice to resolve, and the wave still pending: %s", flags, shown, said)
				}
			}
		}
		w.leavePending("ckpt")
		w.duplicate("old")

		// The other copy gives the same number to a wave of four rows, where this one's had two.
		w.run(kwriteRows("-t from"))
		w.copyWith("ckpt", "0", "")
		refused("another wave of that number")

		w.run(kwriteRows("-t from"))
		w.copyWith("ckpt", "0", "")
		refused("the later wave 2")
		w.expectCopied(6)
	})
}

// Earlier releases saved the wave's bare number, and gave the group's offset no metadata.
func TestWriteTakesReceiptsWithoutATag(t *testing.T) {
	inWriteWorlds(t, func(t *testing.T, w *world) {
		w.run(kwriteRows("-t from"))
		w.copyWith("ckpt", "0", "")
		state := w.loadCheckpoint("ckpt")
		var offsets kadm.Offsets
		offsets.AddOffset("to", 0, 1, -1)
		w.must(w.admin().CommitAllOffsets(t.Context(), "kpipe-"+state.ID, offsets))
		state.Done.Receipt = checkpoint.Receipt("1")
		w.must(writeState(state, w.path("done")))
		staged := state.Done
		state.Done, state.Pending = checkpoint.Wave{Receipt: checkpoint.Receipt("0")}, &staged
		w.must(writeState(state, w.path("pending")))

		w.copyWith("pending", "0", "")
		w.expectCopied(2)
		w.run(kwriteRows("-t from"))
		w.copyWith("done", "0", "")
		w.expectCopied(4)
		w.copyWith("pending", "*,1", "")
	})
}
