package app

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"sync"

	"kpipe/internal/stream"
)

// namedDirty is how many allowed dirty records get a message each. The rest are only counted.
const namedDirty = 10

type dirtyRecords struct {
	mu       sync.Mutex
	limit    int64
	file     *os.File
	unsynced bool
}

func (d *dirtyRecords) open(limit, path string) (err error) {
	if limit == "unlimited" {
		d.limit = math.MaxInt64
	} else if d.limit, err = strconv.ParseInt(limit, 10, 64); err != nil || d.limit < 0 {
		return stream.Usage.Errorf("--max-errors is a number or \"unlimited\", not %q", limit)
	}
	if path == "" {
		return nil
	}
	if d.file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666); err != nil {
		return stream.Usage.Errorf("--rejects: %w", err)
	}
	info, err := d.file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	if input, err := os.Stdin.Stat(); err == nil && os.SameFile(info, input) {
		return stream.Usage.Errorf("--rejects %s is also the input, which would then never end; name another file", path)
	}
	return d.endLastLine(info.Size())
}

// endLastLine keeps a line that an editor or a kill left open from swallowing the next reject.
func (d *dirtyRecords) endLastLine(size int64) error {
	f, err := os.Open(d.file.Name())
	if err != nil {
		return nil // it may be write-only
	}
	defer func() { _ = f.Close() }()
	last := make([]byte, 1)
	if _, err = f.ReadAt(last, size-1); err != nil || bytes.Equal(last, []byte("\n")) {
		return nil
	}
	_, err = d.file.WriteString("\n")
	return err
}

// Reject counts a dirty record and appends it to the rejects file. It fails if that is one too many.
// Input calls it for what workers find.
func (e *Env) Reject(record stream.Dirty) error {
	d := &e.dirty
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.file != nil {
		d.unsynced = true
		if _, err := d.file.Write(record.Reject); err != nil {
			return fmt.Errorf("%s could not be saved in --rejects: %w", record.Place, err)
		}
	}
	switch n := e.Stats.Dirty.Add(1); {
	case n > d.limit && d.limit == 0:
		return stream.TooDirty.Errorf("%s: %w (a dirty record; --max-errors allows some)", record.Place, record.Cause)
	case n > d.limit:
		return stream.TooDirty.Errorf("%s: %w (dirty record %d, and --max-errors is %d)", record.Place, record.Cause, n, d.limit)
	case n <= namedDirty:
		e.Warnf("%s: %v", record.Place, record.Cause)
	}
	return nil
}

// SyncRejects makes the rejects so far durable. It comes before a mark is passed on or committed.
func (e *Env) SyncRejects() error { return e.dirty.sync() }

func (d *dirtyRecords) sync() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.unsynced {
		return nil
	}
	d.unsynced = false
	if err := SyncFile(d.file); err != nil {
		return fmt.Errorf("--rejects: %w", err)
	}
	return nil
}

// SyncFile makes a file durable. It leaves pipes and devices alone, which cannot be synced.
func SyncFile(f *os.File) error {
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return f.Sync()
}

func (d *dirtyRecords) close() error {
	if d.file == nil {
		return nil
	}
	return errors.Join(d.sync(), d.file.Close())
}

func (d *dirtyRecords) summary(n int64) string {
	text := fmt.Sprintf("%d dirty records", n)
	if n == 1 {
		text = "1 dirty record"
	}
	if d.file == nil {
		return text + " skipped (--rejects FILE would keep them)"
	}
	return text + " skipped and saved in " + d.file.Name()
}
