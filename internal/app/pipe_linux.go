package app

import (
	"os"

	"golang.org/x/sys/unix"
)

// growPipe lets a pipe hold several batches, so that the stages around it seldom wait for each other.
func growPipe(f *os.File) {
	_, _ = unix.FcntlInt(f.Fd(), unix.F_SETPIPE_SZ, 1<<20) // fails harmlessly on anything but a pipe
}
