package mcsink

import (
	"errors"
	"sync/atomic"
	"time"

	"kpipe/internal/sink/maxcompute/encode"
	"kpipe/internal/stream"
)

// output is one batch of rows: those that were encoded, and then those that
// must wait for the table to be created or to grow.
type output struct {
	encoded  encode.Batch
	deferred deferredRows
}

func (o *output) Len() int { return len(o.encoded.Rows) + len(o.deferred) }

func (o *output) Truncate(n int) {
	encoded := min(n, len(o.encoded.Rows))
	o.encoded.Truncate(encoded)
	o.deferred = o.deferred[:n-encoded]
}

func (o *output) Reset() {
	o.encoded.Reset()
	o.deferred = o.deferred[:0]
}

type deferredRows []deferredRow

type deferredRow struct {
	text []byte
	line int64
}

// parsed yields each row in one reused Row.
func (rows deferredRows) parsed(yield func(*stream.Row) bool) {
	var row stream.Row
	for _, r := range rows {
		_ = row.Parse(r.text) // a worker has parsed it before
		row.Line = r.line
		if !yield(&row) {
			return
		}
	}
}

// newStage encodes rows on all cores. A worker never changes the table: which of
// them came first would then decide the order and the types of its columns. It
// defers the rest of its batch, which the sink takes up in input order.
func newStage(current *atomic.Pointer[encode.Plan]) stream.Stage[*output] {
	return stream.Stage[*output]{
		NewOutput: func() *output { return new(output) },
		NewWorker: func() stream.Worker[*output] { return (&worker{current: current}).add },
	}
}

type worker struct {
	current *atomic.Pointer[encode.Plan]
	plan    *encode.Plan // of this batch; nil if there is no table yet
	encoder *encode.Encoder
}

func (w *worker) add(row *stream.Row, out *output) error {
	if out.Len() == 0 {
		w.startBatch()
	}
	if w.plan != nil && len(out.deferred) == 0 {
		if err := w.encoder.Encode(row, &out.encoded); err == nil || !w.needsNewPlan(err) {
			return err
		}
	}
	out.deferred = append(out.deferred, deferredRow{row.Text, row.Line})
	return nil
}

func (w *worker) startBatch() {
	if plan := w.current.Load(); plan != w.plan {
		w.plan, w.encoder = plan, encode.NewEncoder(plan)
	}
	if w.plan != nil {
		w.encoder.Now = time.Now()
	}
}

// needsNewPlan reports whether a wider table or newer descriptors could make an error go away.
func (w *worker) needsNewPlan(err error) bool {
	if _, ok := errors.AsType[*encode.NoColumnError](err); ok {
		return w.plan.Shape.Evolve
	}
	_, ok := errors.AsType[*encode.DescriptorError](err)
	return ok
}
