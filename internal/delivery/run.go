package delivery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/stream"
)

// A Sink is a Destination for the output of a stage.
type Sink[O stream.Output] interface {
	Destination
	// Write takes one batch's output, in input order, and keeps no reference to it.
	Write(ctx context.Context, out O) error
}

// ErrEnough, from Write, ends the input early and in good order.
var ErrEnough = errors.New("enough rows")

// abortTimeout keeps a failed run from waiting long on the destination that failed it.
const abortTimeout = 10 * time.Second

// Run is the one commit loop. It takes stdin through a stage into a sink, and returns nil only if
// all of it was committed.
func Run[O stream.Output](env *app.Env, options Options, stage stream.Stage[O], sink Sink[O]) error {
	in, err := app.OpenInput(env, stage)
	if err != nil {
		return err
	}
	l := &loop[O]{env: env, in: in, sink: sink, Committer: Committer{Destination: sink, Options: options}}
	if err = l.run(env.Context); err != nil && l.opened {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(env.Context), abortTimeout) // the run may have failed through its context
		defer cancel()
		if abortErr := sink.Abort(ctx); abortErr != nil {
			env.Warnf("%v", abortErr)
		}
		kind, _ := stream.KindOf(err)
		if written := env.Stats.Written.Load(); l.inDoubt {
			err = kind.Errorf("%w; rows known to be committed: %d", err, written)
		} else {
			err = kind.Errorf("%w; %s", err, committedText(written))
		}
	}
	return errors.Join(err, l.Close())
}

func committedText(rows int64) string {
	switch rows {
	case 0:
		return "nothing was committed"
	case 1:
		return "1 row was committed"
	}
	return fmt.Sprintf("%d rows were committed", rows)
}

type loop[O stream.Output] struct {
	Committer
	env  *app.Env
	in   *app.Input[O]
	sink Sink[O]

	marks       stream.Sequence
	latest      *stream.Mark
	opened      bool
	uncommitted bool
	lastCommit  time.Time
	ticker      *time.Ticker
}

func (l *loop[O]) run(ctx context.Context) error {
	var wake <-chan time.Time
	if l.Options.Interval > 0 {
		l.ticker = time.NewTicker(l.Options.Interval)
		wake = l.ticker.C
	}
	for {
		b, err := l.in.Next(ctx, wake)
		switch {
		case errors.Is(err, io.EOF):
			return l.end(ctx)
		case err != nil:
		case b != nil:
			err = l.batch(ctx, b)
		case l.uncommitted && !l.marks.Marked() && !l.Options.Atomic:
			err = l.commit(ctx)
		}
		if errors.Is(err, ErrEnough) {
			return l.commit(ctx)
		}
		if err != nil {
			return err
		}
		if l.Options.PassMarks && l.latest != nil && l.latest.Closes() {
			return l.end(ctx) // the reader keeps its output open until it sees this mark as done
		}
	}
}

func (l *loop[O]) batch(ctx context.Context, b *stream.Batch[O]) error {
	if err := l.marks.Rows(b.Rows); err != nil {
		return err
	}
	if b.Rows > 0 && !l.opened {
		if err := l.open(ctx, nil); err != nil {
			return err
		}
	}
	if b.Out.Len() > 0 {
		l.uncommitted = true
		if err := l.sink.Write(ctx, b.Out); err != nil {
			return err
		}
	}
	if b.Mark == nil {
		return nil
	}
	if err := l.marks.Mark(b.Mark); err != nil {
		return err
	}
	switch l.latest = b.Mark; {
	case l.Options.Atomic && b.Mark.Stopped: // at once, since the reader may be waiting for the checkpoint
		return stream.Incomplete.Errorf("the reader was stopped before its end")
	case !l.opened:
		if err := l.pass(); err != nil { // first, since the reader waits for it only so long
			return err
		}
		return l.open(ctx, b.Mark)
	case l.Options.Atomic && (!b.Mark.Last || l.Options.Path == ""):
		return nil // it commits at the end of the input, unless the reader may be waiting for the checkpoint
	case !l.uncommitted:
		if err := l.Skip(b.Mark); err != nil {
			return err
		}
		return l.pass()
	case b.Mark.Closes() || time.Since(l.lastCommit) >= l.Options.Interval:
		return l.commit(ctx)
	}
	return nil
}

func (l *loop[O]) open(ctx context.Context, opening *stream.Mark) error {
	switch checkpoint := l.Options.Path != ""; {
	case checkpoint && opening == nil:
		return stream.Incomplete.Errorf("--checkpoint needs marks, and rows came without one: " +
			"give kcat-read the same --checkpoint, and let marks through every stage")
	case checkpoint && opening.Source == nil:
		return stream.Usage.Errorf("kcat-read needs the same --checkpoint, rather than --marks")
	case checkpoint && l.env.StdinIsFile():
		return stream.Usage.Errorf("--checkpoint needs a live kcat-read on stdin, not a file")
	case opening == nil && l.lacksProof():
		return stream.Usage.Errorf("the end of a pipe does not prove that the input is complete, so nothing could be committed: " +
			"give kcat-read --marks, redirect a file to stdin, or add --trust-eof")
	}
	l.opened, l.lastCommit = true, time.Now()
	return l.Open(ctx, opening)
}

// lacksProof reports whether a stream without marks leaves an atomic sink unable to commit.
func (l *loop[O]) lacksProof() bool {
	return l.Options.Atomic && !l.Options.TrustEOF && !l.env.StdinIsFile()
}

func (l *loop[O]) commit(ctx context.Context) error {
	if l.Options.Atomic && l.env.Interrupted() {
		return stream.Incomplete.Errorf("interrupted")
	}
	if err := l.env.SyncRejects(); err != nil {
		return err
	}
	if err := l.Commit(ctx, l.latest); err != nil {
		return err
	}
	l.uncommitted, l.lastCommit = false, time.Now()
	if l.ticker != nil {
		l.ticker.Reset(l.Options.Interval)
	}
	return l.pass()
}

// pass writes the latest mark, before which nothing is uncommitted, for a later stage that keeps the checkpoint.
func (l *loop[O]) pass() (err error) {
	if l.Options.PassMarks && l.latest != nil {
		_, err = l.env.Stdout.Write(l.latest.Append(nil))
	}
	return err
}

func (l *loop[O]) end(ctx context.Context) error {
	if err := l.marks.End(); err != nil {
		return err
	}
	if !l.opened {
		if l.Options.Path != "" || l.lacksProof() {
			return stream.Incomplete.Errorf("the input ended without a single mark, so nothing was committed; did the reader fail?")
		}
		if err := l.open(ctx, nil); err != nil {
			return err
		}
	}
	if l.uncommitted || l.Options.Atomic && l.Options.Path == "" {
		return l.commit(ctx)
	}
	return nil
}
