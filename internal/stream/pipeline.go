package stream

import (
	"bytes"
	"context"
	"runtime"
	"time"
)

// An Output collects what a stage makes of one batch of rows.
type Output interface {
	// Len measures the output in any unit.
	Len() int
	// Truncate goes back to an earlier Len.
	Truncate(n int)
	// Reset readies the output for another batch.
	Reset()
}

// A Worker adds what it makes of a row to out. Its error makes the row a dirty record and undoes
// what it added, unless the error has a Kind, which ends the run. The Row is reused, but the bytes
// that it points to stay valid until out is Reset.
type Worker[O Output] func(row *Row, out O) error

// A Stage is work that runs on all cores and comes out in input order.
type Stage[O Output] struct {
	NewOutput func() O
	NewWorker func() Worker[O] // called once for each goroutine
	// SkipFields leaves each Row's Fields empty, which is faster for a stage that only copies values.
	SkipFields bool
}

// A Batch is the outcome of a run of rows, and the mark that came after them, if one did.
type Batch[O Output] struct {
	Out      O
	Rows     int // read, dirty ones included
	Bytes    int
	Dirty    []Dirty
	Mark     *Mark
	MarkLine []byte // the mark as it came, without a newline

	chunk   chunk
	wrapped Arena
	err     error
	ready   chan struct{}
}

// CutAt drops everything from the dirty record with this index on.
func (b *Batch[O]) CutAt(dirty int) {
	d := b.Dirty[dirty]
	b.Out.Truncate(d.before)
	b.Rows, b.Dirty, b.Mark, b.MarkLine = d.rows, b.Dirty[:dirty+1], nil, nil
}

// A Pipeline runs a Stage over a Reader. A fixed set of batches goes round, which bounds memory.
type Pipeline[O Output] struct {
	free, work, ordered chan *Batch[O]

	awaited *Batch[O] // taken from ordered, perhaps not ready yet
	lent    *Batch[O]
	err     error
}

// maxWorkers is past the point where one pipe can feed them.
const maxWorkers = 8

// Start begins to read. The goroutines end with the input or with ctx.
func Start[O Output](ctx context.Context, in *Reader, stage Stage[O]) *Pipeline[O] {
	workers := min(runtime.GOMAXPROCS(0), maxWorkers)
	batches := workers + 4
	p := &Pipeline[O]{
		free:    make(chan *Batch[O], batches),
		work:    make(chan *Batch[O], batches),
		ordered: make(chan *Batch[O], batches),
	}
	for range batches {
		p.free <- &Batch[O]{Out: stage.NewOutput(), ready: make(chan struct{}, 1)}
	}
	go p.read(ctx, in)
	for range workers {
		worker := stage.NewWorker()
		go func() {
			row := Row{skipFields: stage.SkipFields}
			for b := range p.work {
				b.process(worker, &row, in.Values)
				b.ready <- struct{}{}
			}
		}()
	}
	return p
}

// Next returns the next batch, which is valid until the next call, or io.EOF after the last.
// If wake fires first it returns neither batch nor error.
func (p *Pipeline[O]) Next(ctx context.Context, wake <-chan time.Time) (*Batch[O], error) {
	if p.lent != nil {
		p.free <- p.lent
		p.lent = nil
	}
	if p.err != nil {
		return nil, p.err
	}
	if p.awaited == nil {
		select {
		case p.awaited = <-p.ordered:
		case <-wake:
			return nil, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	select {
	case <-p.awaited.ready:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	b := p.awaited
	p.awaited, p.err = nil, b.err
	if b.err != nil && b.Rows == 0 {
		return nil, b.err
	}
	p.lent = b
	return b, nil
}

func (p *Pipeline[O]) read(ctx context.Context, in *Reader) {
	defer close(p.work)
	for {
		var b *Batch[O]
		select {
		case b = <-p.free:
		case <-ctx.Done():
			return
		}
		b.Rows = 0
		b.err = in.next(&b.chunk)
		p.ordered <- b
		if b.err != nil {
			b.ready <- struct{}{}
			return
		}
		p.work <- b
	}
}

func (b *Batch[O]) process(worker Worker[O], row *Row, values bool) {
	b.Out.Reset()
	b.wrapped.Reset()
	b.Bytes, b.Dirty, b.Mark, b.MarkLine = len(b.chunk.data), b.Dirty[:0], b.chunk.mark, b.chunk.markLine
	row.Line = b.chunk.firstLine - 1
	for line := range bytes.Lines(b.chunk.data) {
		row.Line++
		line = trim(line, values)
		if len(line) == 0 {
			continue
		}
		if values {
			line = b.wrapped.wrapValue(line)
		}
		err := row.Parse(line)
		before := b.Out.Len()
		if err == nil {
			err = worker(row, b.Out)
		}
		b.Rows++
		if err == nil {
			continue
		}
		b.Out.Truncate(before)
		if kind, fatal := KindOf(err); fatal {
			b.Mark, b.MarkLine, b.err = nil, nil, kind.Errorf("%s: %w", row.Place(), err)
			return
		}
		dirty := row.Dirty(err)
		dirty.before, dirty.rows = before, b.Rows
		b.Dirty = append(b.Dirty, dirty)
	}
}

// trim removes what an editor may have put around a line. A value keeps its spaces.
func trim(line []byte, value bool) []byte {
	if value {
		return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	}
	if n := len(line) - 1; line[0] == '{' && line[n] == '\n' && line[n-1] == '}' {
		return line[:n]
	}
	// Joined files bring a byte order mark each.
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
}
