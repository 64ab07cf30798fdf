package project

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/stream"
)

// commitInterval is how often a table commits what a pipe without marks has brought.
const commitInterval = time.Second

func run(env *app.Env) error {
	p, err := newPlan(env)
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
	if p.table == nil {
		err = copyLines(whileOpen, env, in)
	} else {
		err = (&printer{env: env, table: p.table, passMarks: env.Flags.Bool("pass-marks")}).run(whileOpen, in)
	}
	if kind, _ := stream.KindOf(err); kind != stream.Closed {
		p.warn(env)
	}
	return err
}

func copyLines(whileOpen context.Context, env *app.Env, in *app.Input[*output]) error {
	for ctx := env.Context; ; {
		b, err := in.Next(ctx, nil)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if b.Mark != nil {
			b.Out.bytes = append(append(b.Out.bytes, b.MarkLine...), '\n')
			if ctx = whileOpen; b.Mark.Closes() { // now a sink may go before our input ends
				ctx = env.Context
			}
		}
		if _, err := env.Stdout.Write(b.Out.bytes); err != nil {
			return err
		}
		addCounts(env, b.Out, b.Out.Len())
	}
}

func addCounts(env *app.Env, out *output, written int) {
	env.Stats.Written.Add(int64(written))
	for name, n := range out.counts {
		env.Stats.Counter(name).Add(n)
	}
}

// A printer writes a table. Marks end here, so it is the one to say whether the stream was whole.
type printer struct {
	env       *app.Env
	table     table
	passMarks bool
	sequence  stream.Sequence
	text      []byte
}

func (p *printer) run(whileOpen context.Context, in *app.Input[*output]) error {
	err := p.print(whileOpen, in)
	if errors.Is(err, io.EOF) {
		err = p.sequence.End()
	}
	p.text = p.table.finish(p.text, err == nil)
	return cmp.Or(p.flush(), err)
}

func (p *printer) print(whileOpen context.Context, in *app.Input[*output]) error {
	var wake <-chan time.Time
	if !in.IsFile() {
		wake = time.Tick(commitInterval)
	}
	for ctx := p.env.Context; ; {
		b, err := in.Next(ctx, wake)
		if err != nil {
			return err
		}
		if b != nil {
			if err := p.addBatch(b); err != nil {
				return err
			}
		}
		if b == nil || b.Mark != nil {
			if err := p.env.SyncRejects(); err != nil {
				return err
			}
			p.text = p.table.commit(p.text)
		}
		if b != nil && b.Mark != nil {
			if p.passMarks {
				p.text = appendEcho(p.table.start(p.text, nil), b.MarkLine)
			}
			if ctx, wake = whileOpen, nil; b.Mark.Closes() {
				ctx = p.env.Context
			}
		}
		if err := p.flush(); err != nil {
			return err
		}
	}
}

func (p *printer) addBatch(b *stream.Batch[*output]) error {
	if err := p.sequence.Rows(b.Rows); err != nil {
		return err
	}
	written := 0
	defer func() { addCounts(p.env, b.Out, written) }()
	for rows := b.Out.rows; len(rows) > 0; {
		n := 1
		for n < len(rows) && rows[n].line == rows[0].line {
			n++
		}
		if refusal := p.addMessage(rows[:n]); refusal == nil {
			written += n
		} else if err := p.reject(&rows[0], refusal); err != nil {
			return err
		}
		rows = rows[n:]
	}
	if b.Mark == nil {
		return nil
	}
	return p.sequence.Mark(b.Mark)
}

// addMessage adds all the rows that one line of the input gave, or none, so that its reject can be
// replayed.
func (p *printer) addMessage(rows []tableRow) (err error) {
	p.text = p.table.start(p.text, &rows[0])
	start := len(p.text)
	for i := 0; i < len(rows) && err == nil; i++ {
		p.text, err = p.table.appendRow(p.text, &rows[i])
	}
	if err != nil {
		p.text = p.text[:start]
	}
	return err
}

func (p *printer) reject(r *tableRow, cause error) error {
	row := stream.Row{Line: r.line}
	_ = row.Parse(r.input) // it did parse before
	return p.env.Reject(row.Dirty(cause))
}

func (p *printer) flush() error {
	_, err := p.env.Stdout.Write(p.text)
	p.text = p.text[:0]
	return err
}

// warn tells of what was probably a mistake, and of every value that was dropped or altered.
func (p *plan) warn(env *app.Env) {
	selections := slices.Clone(p.columns)
	for _, t := range p.tests {
		selections = append(selections, t.selection)
	}
	for _, s := range selections {
		if s.sought.Seen() && !s.found.Seen() && !s.isOp {
			env.Warnf("%s was missing from every row; is it spelled right?", s.Source)
		}
	}
	for _, d := range []*decoding{p.key, p.value} {
		if d == nil {
			continue
		}
		for _, name := range d.options.NeverFound() {
			env.Warnf("the field %s was missing from every message; is it spelled right?", name)
		}
		if d.unknown != nil && d.unknown.Unknown() > 0 {
			env.Stats.Counter(countUnknown).Add(d.unknown.Unknown())
			env.Warnf("fields that the Protobuf type lacks were dropped, in %s; is the schema current?", plural(d.unknown.Unknown(), "message"))
		}
		if n := d.options.Surplus.Load(); n > 0 {
			env.Stats.Counter(countSurplus).Add(n)
			env.Warnf("fields beyond the declared ones were dropped, in %s", plural(n, "message"))
		}
	}
	switch p.table.(type) {
	case *textTable:
		if n := env.Stats.Counter(countDelimiters).Load(); n > 0 {
			env.Warnf("%s held the delimiter or a line break, which text does not quote; --output csv does", plural(n, "cell"))
		}
	case *csvTable:
		if n := env.Stats.Counter(countGuarded).Load(); n > 0 {
			env.Warnf("%s that a spreadsheet would run as a formula got a leading '; --exact-cells leaves it out", plural(n, "cell"))
		}
	}
}

func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.FormatInt(n, 10) + " " + noun + "s"
}
