package read

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"kpipe/internal/app"
	"kpipe/internal/checkpoint"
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
	cached  int   // bytes written since writeback was last started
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
	} else if !r.group.whileOwner(r, write) {
		o.rows = o.flushed // the partitions' next owner writes these
	}
	if o.cached += len(o.buffer); o.cached >= writebackBytes && r.waves.file != nil {
		startWriteback(o.file)
		o.cached = 0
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

// A fileDestination is --out-file under a checkpoint. Its receipt is the file's synced length.
type fileDestination struct{ file *os.File }

func (d fileDestination) Name() string {
	path, _ := filepath.Abs(d.file.Name()) // it has just been opened by that name
	return "file " + path
}

// Settle has nothing to find out: a wave is on disk before it is pending.
func (fileDestination) Settle(context.Context, string, checkpoint.Wave) (bool, error) {
	return true, nil
}

func (d fileDestination) Open(_ context.Context, s checkpoint.Session) error {
	info, err := d.file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return stream.Usage.Errorf("with --checkpoint, --out-file must be a regular file")
	}
	if s.Receipt == nil {
		return checkpoint.SyncDir(d.file.Name())
	}
	var length int64
	if err := json.Unmarshal(s.Receipt, &length); err != nil {
		return err
	}
	if info.Size() < length {
		return fmt.Errorf("%s has %d bytes, but the checkpoint wrote %d: it was cut, moved or replaced", d.file.Name(), info.Size(), length)
	}
	return d.file.Truncate(length)
}

func (d fileDestination) Stage(context.Context, int64) (checkpoint.Receipt, error) {
	info, err := d.file.Stat()
	if err := errors.Join(err, d.file.Sync()); err != nil {
		return nil, err
	}
	return json.Marshal(info.Size())
}

func (fileDestination) Commit(context.Context) error { return nil }
func (fileDestination) Abort(context.Context) error  { return nil }
