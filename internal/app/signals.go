package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"kpipe/internal/stream"
)

const (
	// echoTime is how long a repeat of a signal counts as the same one. timeout(1) sends each to
	// the process and then to its group, and a parent that passes signals on adds a copy.
	echoTime = 250 * time.Millisecond
	// reportTime is how long a program that must end at once may take to say so. Its stderr may be blocked.
	reportTime = 2 * time.Second
)

// ErrInterrupted is the cause of a wait that a signal ended. It makes the exit code 4.
var ErrInterrupted = errors.New("interrupted")

// stopping ends at the first stop signal. Like signals, it belongs to the whole process.
var stopping, stop = context.WithCancel(context.Background())

// IsStop reports whether a signal asks for a clean stop, or if it is the second, for an abort.
func IsStop(sig os.Signal) bool {
	return sig == syscall.SIGINT || sig == syscall.SIGTERM || sig == syscall.SIGHUP
}

// Signals catches the stop signals and these others until release is called. It leaves out echoes.
func Signals(others ...os.Signal) (signals <-chan os.Signal, release func()) {
	caught, passed := make(chan os.Signal, 8), make(chan os.Signal, 8)
	signal.Notify(caught, append(others, syscall.SIGINT, syscall.SIGTERM)...)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(caught, syscall.SIGHUP)
	}
	go func() {
		seen := stopSignals{}
		for sig := range caught {
			if IsStop(sig) {
				if !seen.admit(sig, time.Now()) {
					continue
				}
				stop()
			}
			select {
			case passed <- sig:
			default: // no one is listening
			}
		}
	}()
	return passed, func() {
		signal.Stop(caught)
		close(caught)
	}
}

// stopSignals holds when each stop signal last counted.
type stopSignals map[os.Signal]time.Time

// admit reports whether a stop signal is a new request. SIGHUP is never a second one: a terminal
// that closes sends several, and systemd can send one after its SIGTERM.
func (seen stopSignals) admit(sig os.Signal, now time.Time) bool {
	if sig == syscall.SIGHUP && len(seen) > 0 || now.Sub(seen[sig]) < echoTime {
		return false
	}
	seen[sig] = now
	return true
}

func (e *Env) watchSignals() {
	signals, _ := Signals(syscall.SIGQUIT, syscall.SIGABRT)
	go func() {
		signalled := false
		for sig := range signals {
			switch {
			case !IsStop(sig):
				e.dumpStacks(sig.(syscall.Signal))
			case signalled:
				time.AfterFunc(reportTime, func() { os.Exit(int(stream.Incomplete)) })
				e.exit(stream.Incomplete.Errorf("ended at once by a second signal"))
			default:
				signalled = true
			}
		}
	}()
}

// dumpStacks writes the summary, and then lets Go end the program as it does on this signal.
func (e *Env) dumpStacks(sig syscall.Signal) {
	const goStatus = 2
	signal.Reset(sig)
	raise := func() { _ = syscall.Kill(os.Getpid(), sig) } // cannot fail on ourselves
	time.AfterFunc(reportTime, raise)
	e.ending.Lock()
	_ = e.Stats.write(e.console.name, goStatus, fmt.Errorf("ended by a signal: %v", sig)) // the dump matters more
	raise()
}

// WithGrace returns a context that a signal ends with ErrInterrupted, but only once grace has
// passed since both the signal and this call. It is for work that a draining stage still needs.
func WithGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	release := context.AfterFunc(stopping, func() {
		select {
		case <-time.After(grace):
			cancel(ErrInterrupted)
		case <-ctx.Done():
		}
	})
	return ctx, func() {
		release()
		cancel(nil)
	}
}
