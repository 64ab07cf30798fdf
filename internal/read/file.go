package read

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"kpipe/internal/checkpoint"
	"kpipe/internal/stream"
)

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
