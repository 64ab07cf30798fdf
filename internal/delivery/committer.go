package delivery

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kpipe/internal/stream"
)

// A Committer takes a destination through the commit protocol, with a checkpoint if it has one.
// Run drives it from stdin. A program that makes or parses the marks itself calls it directly.
type Committer struct {
	destination Destination
	options     Options

	state       *State // nil without a checkpoint
	opened      bool
	uncommitted bool
	inDoubt     bool // a commit failed, and may still have happened
}

// NewCommitter touches neither the destination nor the store.
func NewCommitter(d Destination, o Options) *Committer { return &Committer{destination: d, options: o} }

// Wrote notes that rows are going to the destination.
func (c *Committer) Wrote() { c.uncommitted = true }

// Mark takes each mark of a stream, or nil for a stream without marks. The first opens the
// destination. Each later one commits the rows written so far, and moves the checkpoint past them.
func (c *Committer) Mark(ctx context.Context, mark *stream.Mark) error {
	switch {
	case !c.opened:
		return c.open(ctx, mark)
	case c.uncommitted:
		return c.commit(ctx, mark)
	}
	return c.advance(ctx, mark)
}

// State returns the checkpoint's state, from the first mark on. A destination may change its own part.
func (c *Committer) State() *State { return c.state }

// Close lets another run have the checkpoint.
func (c *Committer) Close() error {
	if c.options.Store == nil {
		return nil
	}
	return c.options.Store.Close()
}

// open takes the checkpoint over, settles what an earlier run left pending, and opens the destination.
func (c *Committer) open(ctx context.Context, opening *stream.Mark) (err error) {
	if c.options.Store != nil && opening.Source == nil {
		return stream.Usage.Errorf("kcat-read needs the same --checkpoint, rather than --marks")
	}
	c.opened = true
	session := Session{Marked: opening != nil, Atomic: c.options.Atomic}
	if c.options.Store == nil {
		return c.destination.Open(ctx, session)
	}
	if err := c.takeOver(ctx, opening); err != nil {
		return err
	}
	if err := c.settle(ctx); err != nil {
		return err
	}
	session.ID, session.Receipt = c.state.ID, c.state.Done.Receipt
	if err := c.destination.Open(ctx, session); err != nil {
		return err
	}
	if c.state.Done.Receipt, err = c.destination.Stage(ctx, c.state.Done.Number); err != nil {
		return err
	}
	if err := c.destination.Commit(ctx); err != nil {
		return err
	}
	return c.save(ctx)
}

func (c *Committer) takeOver(ctx context.Context, opening *stream.Mark) (err error) {
	store, name := c.options.Store, c.destination.Name()
	if err := store.Acquire(ctx); err != nil {
		return err
	}
	if c.state, err = store.Load(ctx); err != nil {
		return err
	}
	if c.state == nil {
		c.state = &State{ID: rand.Text(), Source: *opening.Source, Destination: name, Done: Wave{Offsets: opening.Offsets}}
	}
	local, isLocal := c.destination.(LocalDestination)
	if isLocal && local.HasName(c.state.Destination) {
		name = c.state.Destination
	}
	if err := c.state.checkJob(store, opening, name); err != nil {
		return err
	}
	restoredTogether := isLocal && local.EndsAt(c.state.Latest().Receipt)
	if err := store.RefuseOlder(c.state); err != nil && !restoredTogether {
		return err
	}
	if c.state.Run == opening.Run {
		return stream.Usage.Errorf("checkpoint %s has seen this very stream before; it needs a live kcat-read, not a saved copy", store)
	}
	c.state.Run, c.state.TopicIDs = opening.Run, opening.TopicIDs
	return c.save(ctx)
}

func (c *Committer) settle(ctx context.Context) error {
	pending := c.state.Pending
	if pending == nil {
		return nil
	}
	committed, err := c.destination.Settle(ctx, c.state.ID, *pending)
	switch {
	case errors.Is(err, ErrUnknown) && c.options.Resolve == "":
		return fmt.Errorf("checkpoint %s has a pending wave, of %s: %w. Then run again with --resolve committed or --resolve lost",
			c.options.Store, describe(c.state.Done.Offsets, pending.Offsets), err)
	case errors.Is(err, ErrUnknown):
		committed = c.options.Resolve == Committed
	case err != nil:
		return fmt.Errorf("settling the pending wave of checkpoint %s: %w", c.options.Store, err)
	}
	if committed {
		c.state.Done = *pending
	}
	c.state.Pending = nil
	return c.save(ctx)
}

func (c *Committer) commit(ctx context.Context, mark *stream.Mark) error {
	if c.state == nil || c.options.Printed {
		if _, err := c.destination.Stage(ctx, 0); err != nil {
			return err
		}
		if err := c.commitStaged(ctx); err != nil {
			return err
		}
		return c.advance(ctx, mark)
	}
	wave := Wave{Number: c.state.Done.Number + 1, Offsets: c.state.Done.Offsets.Max(mark.Offsets)}
	var err error
	if wave.Receipt, err = c.destination.Stage(ctx, wave.Number); err != nil {
		return err
	}
	c.state.Pending = &wave
	c.noteTopics(mark)
	if err := c.save(ctx); err != nil {
		return err
	}
	if err := c.commitStaged(ctx); err != nil {
		return fmt.Errorf("%w; run the same command again to settle this wave", err)
	}
	c.state.Done, c.state.Pending = wave, nil
	return c.save(ctx)
}

func (c *Committer) commitStaged(ctx context.Context) error {
	err := c.destination.Commit(ctx)
	c.inDoubt, c.uncommitted = err != nil, err != nil
	return err
}

// advance moves the checkpoint past a mark with no wave of its own, since nothing is uncommitted.
func (c *Committer) advance(ctx context.Context, mark *stream.Mark) error {
	if c.state == nil {
		return nil
	}
	offsets := c.state.Done.Offsets.Max(mark.Offsets)
	if offsets.Equal(c.state.Done.Offsets) {
		return nil
	}
	c.state.Done.Offsets = offsets
	c.noteTopics(mark)
	return c.save(ctx)
}

func (c *Committer) noteTopics(mark *stream.Mark) {
	ids := map[string]string{}
	maps.Copy(ids, mark.TopicIDs)
	maps.Copy(ids, c.state.TopicIDs)
	c.state.TopicIDs = ids
}

func (c *Committer) save(ctx context.Context) error { return c.options.Store.Save(ctx, c.state) }

// describe lists the source ranges between two sets of offsets.
func describe(from, to stream.Offsets) string {
	var ranges []string
	for _, topic := range slices.Sorted(maps.Keys(to)) {
		for _, partition := range slices.Sorted(maps.Keys(to[topic])) {
			if start, end := from[topic][partition], to[topic][partition]; start < end {
				ranges = append(ranges, fmt.Sprintf("topic %s partition %d offsets %d to %d", topic, partition, start, end-1))
			}
		}
	}
	if len(ranges) > 8 {
		ranges = append(ranges[:8], "more that the file lists")
	}
	return strings.Join(ranges, ", ")
}
