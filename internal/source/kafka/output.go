package kafkasource

import (
	"fmt"
	"io"

	"kpipe/internal/app"
	"kpipe/internal/delivery"
	"kpipe/internal/stream"
)

// flushBytes is about the batch that the next stage reads.
const flushBytes = 256 << 10

// output buffers rows on their way to stdout or a file.
type output struct {
	to      io.Writer
	stdout  *app.Stdout
	file    *app.LineFile // --out-file, unless a checkpoint has it
	buffer  []byte
	rows    int64 // buffered ones included
	flushed int64
	bytes   int64 // written
	err     error // after a failed write, nothing more may be written or committed
}

func (o *output) sync() error {
	if o.file == nil {
		return o.stdout.Sync()
	}
	return o.file.Sync()
}

func (o *output) close() error {
	if o.file == nil {
		return nil
	}
	return o.file.Close()
}

func (r *reader) openOutput() (err error) {
	r.out.stdout = r.env.Stdout
	switch {
	case r.o.OutFile == "":
		r.out.to = r.env.Stdout
	case r.o.Checkpoint != "":
		r.waves.file = delivery.NewOutFile(r.env.Files, r.o.OutFile, r.o.Checkpoint)
		r.out.to = r.waves.file
	default:
		r.out.file, err = r.env.Files.CreateOutFile(r.o.OutFile)
		r.out.to = r.out.file
	}
	return err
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
	o.bytes += int64(len(o.buffer))
	if o.buffer = o.buffer[:0]; o.err == nil && o.rows > o.flushed {
		r.env.Stats.Read.Add(o.rows - o.flushed)
		r.env.Stats.Written.Add(o.rows - o.flushed)
		o.flushed = o.rows
		r.watch.wrote()
	}
	r.measure()
	return o.err
}
