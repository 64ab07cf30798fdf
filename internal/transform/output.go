package transform

import (
	"bytes"
	"errors"
	"fmt"

	"kpipe/internal/stream"
)

// What is counted beside rows, and beside the messages that a format skips.
const (
	countFiltered   = "filtered"
	countGuarded    = "guarded_cells"
	countDelimiters = "ambiguous_cells"
)

// An output is what workers make of a batch: whole lines of NDJSON, or the cells of a table's rows.
type output struct {
	bytes  []byte
	ends   []int // of each row, in bytes
	rows   []tableRow
	cells  [][]byte
	counts map[string]int64
}

func newOutput() *output { return &output{counts: map[string]int64{}} }

// Len returns the number of rows.
func (o *output) Len() int { return len(o.ends) }

// Truncate keeps the first n rows.
func (o *output) Truncate(n int) {
	end := 0
	if n > 0 {
		end = o.ends[n-1]
	}
	o.bytes, o.ends, o.rows = o.bytes[:end], o.ends[:n], o.rows[:min(n, len(o.rows))]
}

// maxIdle is the most that a buffer keeps after a large row has gone.
const maxIdle = 4 << 20

// Reset empties the output.
func (o *output) Reset() {
	o.Truncate(0)
	if cap(o.bytes) > maxIdle {
		o.bytes, o.rows, o.cells = nil, nil, nil
	}
	o.cells = o.cells[:0]
	clear(o.counts)
}

func (o *output) count(name string) { o.counts[name]++ }

// addLine takes grown, which is o.bytes and one more row, unless the next stage could not read that.
func (o *output) addLine(grown []byte) error {
	line := grown[len(o.bytes):]
	if len(line) >= stream.MaxLine {
		return fmt.Errorf("its output line would take %d bytes, and the limit is %d MiB", len(line)+1, stream.MaxLine>>20)
	}
	if bytes.HasPrefix(line, []byte(`{"__wave__":`)) {
		return errors.New("the row would pass for a mark")
	}
	grown = append(grown, '\n')
	o.bytes, o.ends = grown, append(o.ends, len(grown))
	return nil
}
