package delivery

import (
	"context"

	"kpipe/internal/stream"
)

// A Confirmer keeps a checkpoint for a destination that cannot, from the marks whose rows are
// delivered. A crash between a delivery and its mark repeats that wave.
type Confirmer struct {
	committer Committer
	opened    bool
}

// NewConfirmer returns a Confirmer of the checkpoint at path.
func NewConfirmer(path string) *Confirmer {
	return &Confirmer{committer: Committer{Destination: delivered{}, Options: Options{Path: path}}}
}

// Confirm saves a mark's offsets as done. The first mark must be the one that opens the stream.
func (c *Confirmer) Confirm(ctx context.Context, mark *stream.Mark) error {
	if c.opened {
		return c.committer.Skip(mark)
	}
	if mark.Source == nil {
		return stream.Usage.Errorf("kcat-read needs the same --checkpoint, rather than --marks")
	}
	c.opened = true
	return c.committer.Open(ctx, mark)
}

// Close lets another run have the checkpoint.
func (c *Confirmer) Close() error { return c.committer.Close() }

// delivered is a destination that already has its rows, so nothing is ever pending.
type delivered struct{}

func (delivered) Name() string                                       { return "kjob confirm" }
func (delivered) Settle(context.Context, string, Wave) (bool, error) { return false, nil }
func (delivered) Open(context.Context, Session) error                { return nil }
func (delivered) Stage(context.Context, int64) (Receipt, error)      { return nil, nil }
func (delivered) Commit(context.Context) error                       { return nil }
func (delivered) Abort(context.Context) error                        { return nil }
