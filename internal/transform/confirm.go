package transform

import (
	"kpipe/internal/app"
	"kpipe/internal/delivery"
	"kpipe/internal/stream"
)

// A confirmer is --confirm: it keeps the reader's checkpoint when stdout is where the rows end.
// It leaves a stream that ends early to the stage that cut it, which says why.
type confirmer struct {
	env        *app.Env
	checkpoint *delivery.Confirmer
	sequence   stream.Sequence
}

// newConfirmer returns nil without the flag.
func newConfirmer(env *app.Env, path string) *confirmer {
	if path == "" {
		return nil
	}
	return &confirmer{env: env, checkpoint: delivery.NewConfirmer(path)}
}

// written takes each batch once its rows are on stdout.
func (c *confirmer) written(b *stream.Batch[*output]) error {
	if c == nil {
		return nil
	}
	if b.Rows > 0 && !c.sequence.Marked() {
		return stream.Incomplete.Errorf("--confirm needs marks, and rows came without one: give kcat-read that file as --checkpoint")
	}
	if err := c.sequence.Rows(b.Rows); err != nil || b.Mark == nil {
		return err
	}
	if err := c.sequence.Mark(b.Mark); err != nil {
		return err
	}
	if err := c.env.Stdout.Sync(); err != nil {
		return err
	}
	return c.checkpoint.Confirm(c.env.Context, b.Mark)
}

func (c *confirmer) close() error {
	if c == nil {
		return nil
	}
	return c.checkpoint.Close()
}
