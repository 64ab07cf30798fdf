package delivery

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"

	"kpipe/internal/stream"
)

// A Destination takes rows in waves that it can stage, commit and, after a crash, settle.
type Destination interface {
	// Name identifies the destination in a checkpoint. It leaves out a fixed partition value.
	Name() string
	// Settle says whether a wave that an earlier run staged is committed, and makes that final: it
	// fences the old run, or finishes the commit. If it cannot know, the error wraps ErrUnknown and
	// says what to look for. It comes before Open.
	Settle(ctx context.Context, id string, pending Wave) (committed bool, err error)
	// Open comes once, before any row, when it is known what kind of stream this is.
	Open(ctx context.Context, s Session) error
	// Stage readies the rows since the last commit, perhaps none, so that only Commit is left to do.
	// The wave's number only means something under a checkpoint.
	Stage(ctx context.Context, wave int64) (Receipt, error)
	// Commit makes the staged rows visible and durable, and counts them as written.
	Commit(ctx context.Context) error
	// Abort ends a failed run. It drops what is uncommitted where it can, but not what Settle would finish.
	Abort(ctx context.Context) error
}

// ErrUnknown says that the destination no longer knows what became of a wave.
var ErrUnknown = errors.New("the destination cannot say whether it was committed")

// A Session is what a destination learns when it is opened.
type Session struct {
	Marked bool // rows since the last commit must be dropped if the stream is cut
	Atomic bool // there is one commit, at the end

	// Under a checkpoint: the file's random id, and the receipt of the last commit if there was one.
	// Open is then followed by an empty wave, which gives the next receipt something to differ from.
	ID      string
	Receipt Receipt
}

// A Committer commits waves to a destination, through a checkpoint file if it has one.
type Committer struct {
	Destination Destination
	Options     Options

	lock    *lock
	state   *State
	inDoubt bool // a commit failed, and may still have happened
}

// Open takes a run on from its opening mark, or nil in a stream without marks, and settles what an
// earlier run left pending.
func (c *Committer) Open(ctx context.Context, opening *stream.Mark) (err error) {
	session := Session{Marked: opening != nil, Atomic: c.Options.Atomic}
	if c.Options.Path == "" {
		return c.Destination.Open(ctx, session)
	}
	if c.lock, err = acquire(ctx, c.Options.Path); err != nil {
		return err
	}
	if err := c.adopt(opening); err != nil {
		return err
	}
	if err := c.settle(ctx); err != nil {
		return err
	}
	session.ID, session.Receipt = c.state.ID, c.state.Done.Receipt
	if err := c.Destination.Open(ctx, session); err != nil {
		return err
	}
	if c.state.Done.Receipt, err = c.Destination.Stage(ctx, c.state.Done.Number); err != nil {
		return err
	}
	if err := c.Destination.Commit(ctx); err != nil {
		return err
	}
	return c.save()
}

func (c *Committer) adopt(opening *stream.Mark) (err error) {
	path := c.Options.Path
	if err := requireOwnNames(path); err != nil {
		return err
	}
	if c.state, err = Load(path); err != nil {
		return err
	}
	if c.state == nil {
		c.state = &State{ID: rand.Text(), Source: *opening.Source, Destination: c.Destination.Name(), Done: Wave{Offsets: opening.Offsets}}
	}
	if err := c.state.admit(path, opening, c.Destination.Name()); err != nil {
		return err
	}
	file, isFile := c.Destination.(fileDestination)
	restoredTogether := isFile && file.endsAt(c.state.latest().Receipt)
	if err := c.lock.refuseOlder(path, c.state); err != nil && !restoredTogether {
		return err
	}
	if c.state.Run == opening.Run {
		return stream.Usage.Errorf("checkpoint %s has seen this very stream before; it needs a live kcat-read, not a saved copy", path)
	}
	c.state.Run, c.state.TopicIDs = opening.Run, opening.TopicIDs
	return c.save()
}

func (c *Committer) settle(ctx context.Context) error {
	pending := c.state.Pending
	if pending == nil {
		return nil
	}
	committed, err := c.Destination.Settle(ctx, c.state.ID, *pending)
	switch {
	case errors.Is(err, ErrUnknown) && c.Options.Resolve == "":
		return fmt.Errorf("checkpoint %s has a pending wave, of %s: %w. Then run again with --resolve committed or --resolve lost",
			c.Options.Path, describe(c.state.Done.Offsets, pending.Offsets), err)
	case errors.Is(err, ErrUnknown):
		committed = c.Options.Resolve == Committed
	case err != nil:
		return fmt.Errorf("settling the pending wave of checkpoint %s: %w", c.Options.Path, err)
	}
	if committed {
		c.state.Done = *pending
	}
	c.state.Pending = nil
	return c.save()
}

// Commit commits the rows written so far. The mark is the one that ends them, or nil in a stream without marks.
func (c *Committer) Commit(ctx context.Context, mark *stream.Mark) error {
	if c.state == nil {
		if _, err := c.Destination.Stage(ctx, 0); err != nil {
			return err
		}
		return c.commitStaged(ctx)
	}
	wave := Wave{Number: c.state.Done.Number + 1, Offsets: c.state.Done.Offsets.Max(mark.Offsets)}
	var err error
	if wave.Receipt, err = c.Destination.Stage(ctx, wave.Number); err != nil {
		return err
	}
	c.state.Pending = &wave
	c.noteTopics(mark)
	if err := c.save(); err != nil {
		return err
	}
	if err := c.commitStaged(ctx); err != nil {
		return fmt.Errorf("%w; run the same command again to settle this wave", err)
	}
	c.state.Done, c.state.Pending = wave, nil
	return c.save()
}

func (c *Committer) commitStaged(ctx context.Context) error {
	err := c.Destination.Commit(ctx)
	c.inDoubt = err != nil
	return err
}

// Skip moves past a mark when nothing has been written since the last commit.
func (c *Committer) Skip(mark *stream.Mark) error {
	if c.state == nil {
		return nil
	}
	offsets := c.state.Done.Offsets.Max(mark.Offsets)
	if offsets.Equal(c.state.Done.Offsets) {
		return nil
	}
	c.state.Done.Offsets = offsets
	c.noteTopics(mark)
	return c.save()
}

// Done returns the offsets that the checkpoint shows as committed.
func (c *Committer) Done() stream.Offsets { return c.state.Done.Offsets }

// Close lets another run have the checkpoint.
func (c *Committer) Close() error {
	if c.lock == nil {
		return nil
	}
	return c.lock.release()
}

func (c *Committer) noteTopics(mark *stream.Mark) {
	ids := map[string]string{}
	maps.Copy(ids, mark.TopicIDs)
	maps.Copy(ids, c.state.TopicIDs)
	c.state.TopicIDs = ids
}

func (c *Committer) save() error { return c.lock.save(c.Options.Path, c.state) }
