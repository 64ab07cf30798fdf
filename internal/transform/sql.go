package transform

import (
	"context"

	"kpipe/internal/app"
	sqlsink "kpipe/internal/sink/sql"
	"kpipe/internal/stream"
)

// An sqlTable is the workers' side of --output sql.
type sqlTable struct{ *sqlsink.Table }

func (t sqlTable) admit(r *tableRow, values []cell) error {
	row := sqlsink.Row{Op: r.op, Names: r.names}
	err := t.Admit(&row, r.tombstone, func(i int) bool { return stream.IsNull(values[i].value) })
	r.op = row.Op
	return err
}

func (sqlTable) appendCell(dst, value []byte, _ *output) ([]byte, error) {
	return sqlsink.AppendCell(dst, value)
}

// An sqlPrinter gives the workers' rows to the script.
type sqlPrinter struct {
	*sqlsink.Script
	env *app.Env
}

func (p sqlPrinter) Write(_ context.Context, out *output) error {
	for i := range out.rows {
		r := &out.rows[i]
		p.Add(&sqlsink.Row{Op: r.op, Names: r.names, Cells: r.cells})
	}
	addCounts(p.env, out, out.Len())
	return p.Flush()
}
