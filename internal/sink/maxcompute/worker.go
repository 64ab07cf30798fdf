package mcsink

import (
	"errors"
	"time"

	mc "kpipe/internal/maxcompute"
	"kpipe/internal/stream"
)

// output is one batch of rows: those that were encoded, and then those that
// must wait for the table to be created or to grow.
type output struct {
	plan        *plan
	rows        mc.Rows
	placed      []placedRow
	largestCell int
	ignored     int64

	deferred []deferredRow
}

type placedRow struct {
	end       mc.Position
	partition string
}

type deferredRow struct {
	text []byte
	line int64
}

func (o *output) Len() int { return len(o.placed) + len(o.deferred) }

func (o *output) Truncate(n int) {
	if n >= len(o.placed) {
		o.deferred = o.deferred[:n-len(o.placed)]
		return
	}
	var end mc.Position
	if n > 0 {
		end = o.placed[n-1].end
	}
	o.rows.Truncate(end)
	o.placed, o.deferred = o.placed[:n], o.deferred[:0]
}

func (o *output) Reset() {
	o.Truncate(0)
	o.plan, o.largestCell, o.ignored = nil, 0, 0
}

// stage encodes rows on all cores. A worker never changes the table: which of
// them came first would then decide the order and the types of its columns. It
// defers the rest of its batch, which the sink takes up in input order.
func (t *target) stage() stream.Stage[*output] {
	return stream.Stage[*output]{
		NewOutput: func() *output { return new(output) },
		NewWorker: func() stream.Worker[*output] {
			var e *encoder
			return func(row *stream.Row, out *output) error {
				if out.Len() == 0 {
					if out.plan = t.plan.Load(); out.plan != nil {
						if e == nil || e.plan != out.plan {
							e = newEncoder(t.config, out.plan)
						}
						e.now = time.Now()
					}
				}
				if out.plan != nil && len(out.deferred) == 0 {
					if err := e.encode(row, out); err == nil || !t.mightMend(err) {
						return err
					}
				}
				out.deferred = append(out.deferred, deferredRow{row.Text, row.Line})
				return nil
			}
		},
	}
}

// mightMend reports whether a wider table or newer descriptors could make an error go away.
func (t *target) mightMend(err error) bool {
	if _, ok := errors.AsType[*noColumnError](err); ok {
		return t.evolve
	}
	_, ok := errors.AsType[*schemaGap](err)
	return ok
}
