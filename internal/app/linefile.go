package app

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"

	"kpipe/internal/stream"
)

// A LineFile is a file, pipe or device that a flag names for output, and that takes whole lines.
type LineFile struct {
	*os.File
	// inherited says that it is stdout or stderr. It is written through that descriptor and never
	// emptied, since opening /dev/stderr anew would write over the log that it leads to.
	inherited bool
}

// create opens a file to append to, and leaves its contents as they are.
func (files *Files) create(flag, path string, r role) (*LineFile, error) {
	if f := files.standardStream(identify(path)); f != nil {
		return &LineFile{File: f, inherited: true}, nil
	}
	return files.openOwn(flag, path, r)
}

func (files *Files) openOwn(flag, path string, r role) (*LineFile, error) {
	name := flag + " " + path
	if err := refuseCheckpoint(name, path); err != nil {
		return nil, err
	}
	const appending = os.O_CREATE | os.O_APPEND
	mode := os.O_WRONLY // a pipe that we could read too would never tell us that its reader has gone
	if identify(path).holdsData() {
		mode = os.O_RDWR
	}
	f, err := files.open(path, mode|appending)
	if errors.Is(err, fs.ErrPermission) {
		f, err = files.open(path, os.O_WRONLY|appending)
	}
	if err != nil {
		return nil, stream.Usage.Errorf("%s: %w", flag, err)
	}
	if err := declareUse(f, name, r); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &LineFile{File: f}, nil
}

// CreateOutFile opens --out-file for this process alone, and empties it.
func (files *Files) CreateOutFile(path string) (*LineFile, error) {
	return files.replace("--out-file", path)
}

// CreateStdout opens and empties a file that a child process will get as its stdout.
func (files *Files) CreateStdout(what, path string) (*LineFile, error) {
	if err := cmp.Or(files.add(files.stdinUse()), files.add(fileUse{name: what + " " + path, path: path, role: outFile})); err != nil {
		return nil, err
	}
	f, err := files.replace(what, path)
	if err != nil {
		return nil, err
	}
	undeclareUse(f.File) // the child declares its own use
	return f, nil
}

func (files *Files) replace(flag, path string) (*LineFile, error) {
	f, err := files.create(flag, path, outFile)
	if err != nil {
		return nil, err
	}
	if !f.inherited && usedAs(f.File, input) && isRegular(f.File) {
		err = inUse(flag+" "+path, input)
	} else {
		err = f.empty()
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// AppendOutFile opens --out-file for this process alone, to read and to append to.
func (files *Files) AppendOutFile(path string) (*LineFile, error) {
	return files.openOwn("--out-file", path, outFile)
}

func (f *LineFile) empty() error {
	if f.inherited || !isRegular(f.File) {
		return nil
	}
	return f.Truncate(0)
}

// Write writes lines. If the disk takes only a part, the half line at its end is removed again.
func (f *LineFile) Write(lines []byte) (int, error) { return writeLines(f.File, lines) }

func writeLines(to io.Writer, lines []byte) (int, error) {
	n, err := to.Write(lines)
	whole := bytes.LastIndexByte(lines[:n], '\n') + 1
	if err == nil || whole == n {
		return n, err
	}
	f := fileOf(to)
	end, seekErr := f.Seek(0, io.SeekCurrent)
	info, statErr := f.Stat()
	if seekErr != nil || statErr != nil || !info.Mode().IsRegular() || info.Size() != end {
		return n, err // someone else has appended since
	}
	end -= int64(n - whole)
	if f.Truncate(end) != nil {
		return n, err
	}
	_, _ = f.Seek(end, io.SeekStart) // for the next program that writes through this descriptor
	return whole, err
}

// EndLastLine adds the line break that an editor or a kill left out, so that the next line is not joined to it.
func (f *LineFile) EndLastLine() error {
	info, err := f.Stat()
	if err != nil || f.inherited || !info.Mode().IsRegular() || info.Size() == 0 {
		return err
	}
	var last [1]byte
	if _, err := f.ReadAt(last[:], info.Size()-1); err != nil || last[0] == '\n' {
		return nil // it may be write-only
	}
	_, err = f.WriteString("\n")
	return err
}

// appendLine adds a line of its own, whatever the file ends in.
func (f *LineFile) appendLine(line []byte) error {
	if err := f.EndLastLine(); err != nil {
		return err
	}
	_, err := f.Write(line)
	return err
}

// Sync makes the file durable, unless it is a pipe or a device.
func (f *LineFile) Sync() error { return syncFile(f.File) }

// Close leaves stdout and stderr open.
func (f *LineFile) Close() error {
	if f.inherited {
		return nil
	}
	return f.File.Close()
}

func syncFile(f *os.File) error {
	if !isRegular(f) {
		return nil
	}
	return f.Sync()
}
