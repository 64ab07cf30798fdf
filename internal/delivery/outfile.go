package delivery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"kpipe/internal/app"
	"kpipe/internal/stream"
)

const (
	filePrefix = "file " // of a file's name as a destination

	// checkedBytes is how much of the file's committed end its checksum covers.
	checkedBytes   = 64 << 10
	writebackBytes = 8 << 20
)

// OutFileState is what a checkpoint knows of its --out-file, beside the length in the latest receipt.
type OutFileState struct {
	Checksum string `json:"checksum"`         // CRC-32 of the 64 KiB before that length
	Closed   bool   `json:"closed,omitempty"` // the last run wrote nothing past it
}

// An OutFile is --out-file under a checkpoint, where the reader is its own sink. A wave's receipt
// is the file's synced length.
type OutFile struct {
	committer Committer
	files     *app.Files
	path      string
	opening   *stream.Mark
	boot      string

	file        *app.LineFile
	end         int64 // of the file, after our last write
	begun       bool
	uncommitted bool
}

// NewOutFile returns the destination at path. It touches neither file before Begin.
func NewOutFile(files *app.Files, path, checkpoint string) *OutFile {
	f := &OutFile{files: files, path: path, boot: bootID()}
	f.committer = Committer{Destination: fileDestination{f}, Options: Options{Path: checkpoint}}
	return f
}

// bootID changes when the machine restarts. Only Linux tells it.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return cmp.Or(strings.TrimSpace(string(id)), "unknown")
}

// Begin takes a run on from its opening mark, and removes what a killed run wrote past its last wave.
func (f *OutFile) Begin(ctx context.Context, opening *stream.Mark) error {
	if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
		return stream.Usage.Errorf("with --checkpoint, --out-file must be a regular file")
	}
	f.opening = opening
	err := f.committer.Open(ctx, opening)
	f.begun = err == nil
	return err
}

// Done returns the offsets that the checkpoint shows as committed.
func (f *OutFile) Done() stream.Offsets { return f.committer.Done() }

// Write appends whole lines. It first notes how far they will reach, so that after a kill the
// next run can tell them from lines that someone else has appended.
func (f *OutFile) Write(lines []byte) (int, error) {
	if err := f.findEnd(); err != nil {
		return 0, err
	}
	if err := f.claim(f.end + int64(len(lines))); err != nil {
		return 0, err
	}
	f.uncommitted = true
	n, err := f.file.Write(lines)
	before := f.end
	f.end += int64(n)
	if err != nil {
		return n, errors.Join(err, f.claim(f.end))
	}
	if f.end/writebackBytes > before/writebackBytes {
		startWriteback(f.file.File)
	}
	return n, nil
}

// findEnd allows for lines that someone else has appended during the run.
func (f *OutFile) findEnd() error {
	info, err := f.file.Stat()
	switch {
	case err != nil || info.Size() == f.end:
		return err
	case info.Size() < f.end:
		return fmt.Errorf("%s was cut from %d to %d bytes during the run", f.path, f.end, info.Size())
	}
	if err := f.file.EndLastLine(); err != nil {
		return err
	}
	f.end, err = f.file.Seek(0, io.SeekEnd)
	return err
}

func (f *OutFile) claim(end int64) error {
	n := f.committer.lock.note
	n.OutEnd, n.Boot = end, f.boot
	return f.committer.lock.write(n)
}

// EndWave commits the lines written since the last mark, and moves the checkpoint past this one.
func (f *OutFile) EndWave(ctx context.Context, mark *stream.Mark) error {
	if !f.uncommitted {
		return f.committer.Skip(mark)
	}
	err := f.committer.Commit(ctx, mark)
	f.uncommitted = err != nil
	return err
}

// Close ends the run, and records it if nothing is left uncommitted.
func (f *OutFile) Close() (err error) {
	if f.begun && !f.uncommitted {
		f.committer.state.OutFile.Closed = true
		err = f.committer.save()
	}
	if f.file != nil {
		err = errors.Join(err, f.file.Close())
	}
	return errors.Join(err, f.committer.Close())
}

// checksum covers the bytes before length.
func (f *OutFile) checksum(length int64) (string, error) {
	sum := crc32.NewIEEE()
	size := min(length, checkedBytes)
	_, err := io.Copy(sum, io.NewSectionReader(f.file, length-size, size))
	return fmt.Sprintf("%08x", sum.Sum32()), err
}

// resume checks that this is the file that was committed up to length, and settles what follows that.
func (f *OutFile) resume(length int64) error {
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < length {
		return fmt.Errorf("%s has %d bytes, but the checkpoint wrote %d: it was cut, moved or replaced", f.path, info.Size(), length)
	}
	if same, err := f.endsAsCommitted(length); err != nil {
		return err
	} else if !same {
		return fmt.Errorf("%s is not the file that the checkpoint wrote: its first %d bytes were changed or replaced; "+
			"put that file back, or start again with a new checkpoint and a new file", f.path, length)
	}
	state := f.committer.state
	t := tail{from: length, size: info.Size(), state: state, opening: f.opening}
	switch n := f.committer.lock.note; {
	case state.OutFile == nil: // an earlier release kept no record
	case state.OutFile.Closed:
		t.claimed, t.claimEnd = true, length
	case n.Boot == f.boot:
		t.claimed, t.claimEnd = true, n.OutEnd
	}
	switch owner, err := t.owner(f.file); {
	case err != nil:
		return err
	case owner == ours:
		return f.file.Truncate(length)
	case owner == mixed:
		return fmt.Errorf("%s has rows of this job after byte %d, where checkpoint %s ends, and they are not just what a killed run left: "+
			"something else wrote there too, or the checkpoint is an older copy; nothing was changed. "+
			"To go on, save the rest with tail -c +%d, cut the file to %[2]d bytes, and run again",
			f.path, length, f.committer.Options.Path, length+1)
	}
	return nil
}

func (f *OutFile) endsAsCommitted(length int64) (bool, error) {
	state := f.committer.state
	if state.OutFile != nil {
		sum, err := f.checksum(length)
		return sum == state.OutFile.Checksum, err
	}
	if state.Done.Number == 0 {
		return true, nil
	}
	const rowEnd = "}\n" // all that is known of a file from an earlier release
	end := make([]byte, min(length, int64(len(rowEnd))))
	_, err := f.file.ReadAt(end, length-int64(len(end)))
	return string(end) == rowEnd, err
}

// fileDestination is the side of an OutFile that its Committer calls.
type fileDestination struct{ *OutFile }

func (d fileDestination) Name() string { return filePrefix + app.RealPath(d.path) }

// sameDestination reports whether two names are one destination. A file has many names.
func sameDestination(a, b string) bool {
	pathA, isFileA := strings.CutPrefix(a, filePrefix)
	pathB, isFileB := strings.CutPrefix(b, filePrefix)
	return a == b || isFileA && isFileB && app.SameFile(pathA, pathB)
}

// endsAt reports whether the file has exactly the length in a receipt.
func (d fileDestination) endsAt(receipt Receipt) bool {
	info, err := os.Stat(d.path)
	return err == nil && string(receipt) == strconv.FormatInt(info.Size(), 10)
}

// Settle has nothing to find out: a wave is on disk before it is pending.
func (fileDestination) Settle(context.Context, string, Wave) (bool, error) { return true, nil }

func (d fileDestination) Open(_ context.Context, s Session) (err error) {
	var length int64
	if s.Receipt != nil && (json.Unmarshal(s.Receipt, &length) != nil || length < 0) {
		return fmt.Errorf("the checkpoint's receipt %s is not the length of a file", s.Receipt)
	}
	if _, err := os.Stat(d.path); length > 0 && errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s does not exist, but the checkpoint wrote %d bytes to it: it was moved or removed", d.path, length)
	}
	if d.file, err = d.files.AppendOutFile(d.path); err != nil {
		return err
	}
	if s.Receipt == nil {
		err = syncDir(app.RealPath(d.path))
	} else {
		err = d.resume(length)
	}
	if err != nil {
		return err
	}
	return d.claim(length) // whatever an earlier run claimed is settled
}

func (d fileDestination) Stage(context.Context, int64) (Receipt, error) {
	if err := errors.Join(d.findEnd(), d.file.Sync()); err != nil {
		return nil, err
	}
	sum, err := d.checksum(d.end)
	if err != nil {
		return nil, err
	}
	d.committer.state.OutFile = &OutFileState{Checksum: sum}
	return json.Marshal(d.end)
}

func (fileDestination) Commit(context.Context) error { return nil }
func (fileDestination) Abort(context.Context) error  { return nil }
