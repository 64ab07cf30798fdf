package transform

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/stream"
)

// commitInterval is how often a table commits what a pipe without marks has brought.
const commitInterval = time.Second

// A printer writes a table. Marks end here, so it is the one to say whether the stream was whole.
type printer struct {
	env       *app.Env
	table     table
	passMarks bool
	confirm   *confirmer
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
	if !p.env.StdinIsFile() {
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
		if b == nil {
			continue
		}
		if err := p.confirm.written(b); err != nil {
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
