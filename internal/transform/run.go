package transform

import (
	"cmp"
	"context"
	"errors"
	"io"

	"kpipe/internal/app"
	"kpipe/internal/stream"
)

// Run transforms stdin to stdout.
func Run(env *app.Env, o Options) error {
	p, err := newPlan(env, o)
	if err != nil {
		if _, hasKind := stream.KindOf(err); !hasKind {
			err = stream.Usage.Wrap(err)
		}
		return err
	}
	env.Stdout.Claim()
	in, err := app.OpenInput(env, stream.Stage[*output]{NewOutput: newOutput, NewWorker: p.newWorker})
	if err != nil {
		return err
	}
	// A reader that waits for its sink writes nothing, so no write would show that the sink has gone.
	whileOpen := env.Stdout.WhileOpen(env.Context)
	confirm := newConfirmer(env, o.Output.Confirm)
	if p.table == nil {
		err = copyLines(whileOpen, env, in, confirm)
	} else {
		err = (&printer{env: env, table: p.table, confirm: confirm, passMarks: o.Output.PassMarks}).run(whileOpen, in)
	}
	err = cmp.Or(err, confirm.close())
	if kind, _ := stream.KindOf(err); kind != stream.Closed {
		p.warn(env)
	}
	return err
}

func copyLines(whileOpen context.Context, env *app.Env, in *app.Input[*output], confirm *confirmer) error {
	for ctx := env.Context; ; {
		b, err := in.Next(ctx, nil)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if b.Mark != nil {
			if confirm == nil {
				b.Out.bytes = append(append(b.Out.bytes, b.MarkLine...), '\n')
			}
			if ctx = whileOpen; b.Mark.Closes() { // now a sink may go before our input ends
				ctx = env.Context
			}
		}
		if _, err := env.Stdout.Write(b.Out.bytes); err != nil {
			return err
		}
		addCounts(env, b.Out, b.Out.Len())
		if err := confirm.written(b); err != nil {
			return err
		}
	}
}

func addCounts(env *app.Env, out *output, written int) {
	env.Stats.Written.Add(int64(written))
	for name, n := range out.counts {
		env.Stats.Counter(name).Add(n)
	}
}
