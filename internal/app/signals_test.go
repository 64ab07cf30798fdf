package app

import (
	"syscall"
	"testing"
	"time"
)

func TestOnlyANewRequestCountsAsASignal(t *testing.T) {
	seen, start := stopSignals{}, time.Now()
	for _, step := range []struct {
		sig    syscall.Signal
		millis time.Duration
		counts bool
	}{
		{syscall.SIGINT, 0, true},
		{syscall.SIGINT, 1, false},
		{syscall.SIGINT, 200, false},
		{syscall.SIGINT, 300, true}, // echoes do not extend the time
		{syscall.SIGTERM, 301, true},
		{syscall.SIGHUP, 9000, false},
	} {
		if got := seen.admit(step.sig, start.Add(step.millis*time.Millisecond)); got != step.counts {
			t.Errorf("%v after %d ms counts: %t", step.sig, step.millis, got)
		}
	}
}
