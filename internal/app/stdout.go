package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"kpipe/internal/stream"
)

var errStdoutClosed = stream.Closed.Errorf("stdout was closed")

// Stdout is standard output, unbuffered. A closed pipe gives an error that ends the program quietly.
type Stdout struct {
	to   io.Writer
	file *os.File // nil unless to is one
	used bool
}

// Claim says that rows will go to stdout, which keeps a progress bar from mixing with them.
func (s *Stdout) Claim() { s.used = true }

func (s *Stdout) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := writeLines(s.to, p)
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe) {
		return n, errStdoutClosed
	}
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return n, fmt.Errorf("writing to stdout: %w", pathErr.Err)
	}
	return n, err
}

// Sync makes what was written durable, if stdout is a regular file.
func (s *Stdout) Sync() error {
	if err := syncFile(s.file); err != nil {
		return fmt.Errorf("writing to stdout: %w", err)
	}
	return nil
}

// WhileOpen returns a context that ends, with the error of a closed stdout as its cause, once the
// next stage has gone. It is for waits that no write would otherwise end.
func (s *Stdout) WhileOpen(ctx context.Context) context.Context {
	if info, err := s.file.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		fds := []unix.PollFd{{Fd: int32(s.file.Fd())}}
		for ctx.Err() == nil {
			if n, _ := unix.Poll(fds, 1000); n > 0 {
				if fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
					cancel(errStdoutClosed)
				}
				return
			}
		}
		cancel(nil)
	}()
	return ctx
}
