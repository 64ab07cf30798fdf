package filesink

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback has the disk work while the read goes on, so that a wave's sync finds little left to do.
func startWriteback(f *os.File) {
	_ = unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // only a hint: the sync reports any failure
}
