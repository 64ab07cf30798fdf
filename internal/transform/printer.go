package transform

import (
	"cmp"
	"context"

	"kpipe/internal/app"
	"kpipe/internal/delivery"
)

// A printer is the sink of NDJSON, text and CSV. It writes rows to stdout as they come.
type printer struct {
	delivery.Unstaged
	env     *app.Env
	table   lineTable // nil for NDJSON
	durable bool      // a checkpoint will say that the rows are stored
	text    []byte
}

func (p *printer) Commit(context.Context) error {
	if p.durable {
		return p.env.Stdout.Sync()
	}
	return nil
}

func (p *printer) Write(_ context.Context, out *output) error {
	if p.table != nil {
		err := p.addRows(out)
		return cmp.Or(p.flush(), err)
	}
	if _, err := p.env.Stdout.Write(out.bytes); err != nil {
		return err
	}
	addCounts(p.env, out, out.Len())
	return nil
}

func (p *printer) addRows(out *output) error {
	written := 0
	defer func() { addCounts(p.env, out, written) }()
	for rows := out.rows; len(rows) > 0; {
		n := 1
		for n < len(rows) && rows[n].line == rows[0].line {
			n++
		}
		if refusal := p.addMessage(rows[:n]); refusal == nil {
			written += n
		} else if err := p.env.Reject(rows[0].dirty(refusal)); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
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

func (p *printer) flush() error {
	_, err := p.env.Stdout.Write(p.text)
	p.text = p.text[:0]
	return err
}
