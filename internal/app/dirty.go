package app

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"

	"kpipe/internal/stream"
)

// namedDirty is how many allowed dirty records get a message each. The rest are only counted.
const namedDirty = 10

type dirtyRecords struct {
	mu       sync.Mutex
	limit    int64
	path     string
	file     *LineFile
	unsynced bool
}

// ParseMaxErrors reads the value of --max-errors.
func ParseMaxErrors(text string) (int64, error) {
	if text == "unlimited" {
		return math.MaxInt64, nil
	}
	limit, err := strconv.ParseInt(text, 10, 64)
	if err != nil || limit < 0 {
		return 0, stream.Usage.Errorf("--max-errors is a number or \"unlimited\", not %q", text)
	}
	return limit, nil
}

func (d *dirtyRecords) open(files *Files, limit, path string) (err error) {
	d.limit, err = ParseMaxErrors(limit)
	if err != nil || path == "" {
		return err
	}
	d.path = path
	d.file, err = files.create("--rejects", path, rejectsFile)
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
		if err := withWriteLock(d.file.File, func() error { return d.file.appendLine(record.Reject) }); err != nil {
			return fmt.Errorf("%s could not be saved in --rejects: %w", record.Place, err)
		}
	}
	switch n := e.Stats.Dirty.Add(1); {
	case n > d.limit && d.limit == 0:
		return stream.TooDirty.Errorf("%s: %w (a dirty record; --max-errors allows some, and --rejects keeps them)", record.Place, record.Cause)
	case n > d.limit:
		return stream.TooDirty.Errorf("%s: %w (dirty record %d, and --max-errors is %d)", record.Place, record.Cause, n, d.limit)
	case n <= namedDirty:
		e.Warnf("%s: %v", record.Place, record.Cause)
	}
	return nil
}

// SyncRejects makes the rejects so far durable. It comes before a mark is passed on or committed.
func (e *Env) SyncRejects() error {
	d := &e.dirty
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.unsynced {
		return nil
	}
	d.unsynced = false
	if err := d.file.Sync(); err != nil {
		return fmt.Errorf("--rejects: %w", err)
	}
	return nil
}

func (e *Env) closeRejects() error {
	if e.dirty.file == nil {
		return nil
	}
	return errors.Join(e.SyncRejects(), e.dirty.file.Close())
}

func (d *dirtyRecords) summary(n int64) string {
	text := fmt.Sprintf("%d dirty records", n)
	if n == 1 {
		text = "1 dirty record"
	}
	if d.file == nil {
		return text + " skipped (--rejects FILE would keep them)"
	}
	return text + " skipped and saved in " + d.path
}
