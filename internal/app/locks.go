package app

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"kpipe/internal/stream"
)

// The stages of a pipeline know nothing of each other's flags. So each announces its use of a file
// by a record lock far past any data: one byte, at its process id, in a range that stands for the
// role. These locks stop no read or write, and do not meet those of flock(1). A process loses them
// when it closes any descriptor of the file. Where a file system has none, the checks pass.
const (
	lockBase  = 1 << 62
	roleRange = 1 << 32
	turnByte  = lockBase - 1 // held for one append to a shared file

	// exitPatience covers a killed run that is still exiting.
	exitPatience = time.Second
	turnPatience = time.Minute
	lockPoll     = time.Millisecond
)

var roleNames = map[role]string{input: "input", stdoutRows: "stdout", outFile: "--out-file", rejectsFile: "--rejects", statsFile: "--stats"}

// rivals are the roles in other processes that rule a role out. Stages may share a --rejects or a
// --stats file, and may read what another appends to.
var rivals = map[role][]role{
	input:       {statsFile},
	stdoutRows:  {outFile, rejectsFile, statsFile},
	outFile:     {stdoutRows, outFile, rejectsFile, statsFile},
	rejectsFile: {stdoutRows, outFile, statsFile},
	statsFile:   {input, stdoutRows, outFile, rejectsFile},
}

func setLock(f *os.File, kind int16, at int64) error {
	return unix.FcntlFlock(f.Fd(), unix.F_SETLK, &unix.Flock_t{Type: kind, Whence: io.SeekStart, Start: at, Len: 1})
}

// usedAs reports whether another process has announced this role.
func usedAs(f *os.File, r role) bool {
	probe := unix.Flock_t{Type: unix.F_WRLCK, Whence: io.SeekStart, Start: lockBase + int64(r)*roleRange, Len: roleRange}
	return unix.FcntlFlock(f.Fd(), unix.F_GETLK, &probe) == nil && probe.Type != unix.F_UNLCK
}

// announce takes a regular file for a role, unless another process has it for a rival one.
func announce(f *os.File, name string, r role) error {
	if !isRegular(f) {
		return nil
	}
	kind, at := int16(unix.F_WRLCK), lockBase+int64(r)*roleRange+int64(os.Getpid())
	if r == input {
		kind = unix.F_RDLCK
	}
	if r == outFile {
		at -= int64(os.Getpid()) // one byte for all, so that exactly one of two gets it
		if err := awaitLock(f, at, exitPatience); err != nil {
			return inUse(name, outFile)
		}
	} else {
		_ = setLock(f, kind, at) // first, so that of two that start together at least one sees the other
	}
	for _, rival := range rivals[r] {
		if usedAs(f, rival) {
			return inUse(name, rival)
		}
	}
	return nil
}

// withdraw undoes announce.
func withdraw(f *os.File) {
	_ = unix.FcntlFlock(f.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_UNLCK, Whence: io.SeekStart, Start: lockBase}) // there may be no lock
}

func inUse(name string, r role) error {
	return stream.Usage.Errorf("%s is in use as the %s of another process; give each a file of its own", name, roleNames[r])
}

func awaitLock(f *os.File, at int64, patience time.Duration) error {
	for end := time.Now().Add(patience); ; time.Sleep(lockPoll) {
		if err := setLock(f, unix.F_WRLCK, at); !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EACCES) {
			return nil
		}
		if time.Now().After(end) {
			return fmt.Errorf("another process has been writing to %s for %v", f.Name(), patience)
		}
	}
}

// inTurn runs write while no other stage is in a write of its own to the file.
func inTurn(f *os.File, write func() error) error {
	if err := awaitLock(f, turnByte, turnPatience); err != nil {
		return err
	}
	defer func() { _ = setLock(f, unix.F_UNLCK, turnByte) }() // at the latest, exit unlocks it
	return write()
}

func isRegular(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode().IsRegular()
}
