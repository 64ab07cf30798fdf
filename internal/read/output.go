package read

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"kpipe/internal/app"
	"kpipe/internal/stream"
)

// flushBytes is about the batch that the next stage reads.
const flushBytes = 256 << 10

const writebackBytes = 8 << 20

// output buffers rows on their way to stdout or a file.
type output struct {
	to      io.Writer
	file    *os.File
	buffer  []byte
	rows    int64 // buffered ones included
	flushed int64
	bytes   int64 // written
	err     error // after a failed write, nothing more may be written or committed
}

func (o *output) sync() error { return app.SyncFile(cmp.Or(o.file, os.Stdout)) }

func (o *output) close() error {
	if o.file == nil {
		return nil
	}
	return o.file.Close()
}

func (r *reader) openOutput() (err error) {
	if r.o.outFile == "" {
		r.out.to = r.env.Stdout
		return nil
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	if r.o.checkpoint != "" {
		flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	}
	if r.out.file, err = os.OpenFile(r.o.outFile, flags, 0o666); err != nil {
		return stream.Usage.Errorf("--out-file: %w", err)
	}
	r.out.to = r.out.file
	return nil
}

func (r *reader) appendRow(record *stream.Record) (err error) {
	if r.out.buffer, err = stream.AppendRecord(r.out.buffer, record); err == nil {
		r.out.rows++
		return nil
	}
	place := fmt.Sprintf("topic %s partition %d offset %d", record.Topic, record.Partition, record.Offset)
	dirty := (&stream.Row{Text: []byte(place)}).Dirty(err)
	dirty.Place = place
	r.env.Stats.Read.Add(1)
	return r.env.Reject(dirty)
}

// flush writes the buffer. Afterwards the cursors cover exactly what has been written.
func (r *reader) flush() error {
	o := &r.out
	write := func() {
		if len(o.buffer) > 0 && o.err == nil {
			_, o.err = o.to.Write(o.buffer)
		}
	}
	if r.group == nil {
		write()
	} else if !r.group.whileOwner(write) {
		o.rows = o.flushed // the partitions' next owner writes these
	}
	before := o.bytes
	o.bytes += int64(len(o.buffer))
	if r.waves.file != nil && o.bytes/writebackBytes > before/writebackBytes {
		startWriteback(o.file)
	}
	if o.buffer = o.buffer[:0]; o.err == nil && o.rows > o.flushed {
		r.env.Stats.Read.Add(o.rows - o.flushed)
		r.env.Stats.Written.Add(o.rows - o.flushed)
		o.flushed = o.rows
		r.watch.wrote()
	}
	r.measure()
	return o.err
}
