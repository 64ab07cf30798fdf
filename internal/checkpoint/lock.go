package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gofrs/flock"

	"kpipe/internal/stream"
)

const (
	pollInterval = 5 * time.Millisecond

	// lockPatience covers a killed run that is still exiting, and a reader's glance at the lock.
	lockPatience = time.Second
)

// The lock has a file of its own, never deleted, because the checkpoint is replaced at every save.
func lockFile(path string) *flock.Flock { return flock.New(path+".lock", flock.SetPermissions(0o666)) }

func lock(ctx context.Context, path string) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	l := lockFile(path)
	_, err := l.TryLockContext(ctx, pollInterval)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("checkpoint %s is in use: another run holds %s", path, l.Path())
	}
	if err != nil {
		return nil, stream.Usage.Errorf("checkpoint %s: %w", path, err)
	}
	return l, nil
}

func locked(path string) (bool, error) {
	l := lockFile(path)
	free, err := l.TryRLock()
	return !free, errors.Join(err, l.Unlock())
}

// ErrSinkGone says that the sink took the run on and has since ended.
var ErrSinkGone = errors.New("the sink has ended")

// Await is the reader's side of the file. It waits at most patience for the sink to take this run
// on, then for as long as the sink lives, until ready holds.
func Await(ctx context.Context, path, run string, patience time.Duration, ready func(*State) bool) (*State, error) {
	for began := time.Now(); ; {
		state, err := Load(path)
		if err != nil {
			return nil, err
		}
		if state != nil && state.Run == run {
			if ready(state) {
				return state, nil
			}
			if held, err := locked(path); err != nil {
				return nil, err
			} else if !held {
				return lastLook(path, run, ready)
			}
		} else if time.Since(began) > patience {
			return nil, fmt.Errorf("no sink took on checkpoint %s within %v: the last stage needs the same --checkpoint, "+
				"and the stages before it must pass marks on at once", path, patience)
		}
		select {
		case <-time.After(max(pollInterval, min(time.Since(began)/20, 200*time.Millisecond))):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// lastLook catches a sink that saved and exited between two looks.
func lastLook(path, run string, ready func(*State) bool) (*State, error) {
	state, err := Load(path)
	if err == nil && (state == nil || state.Run != run || !ready(state)) {
		err = ErrSinkGone
	}
	return state, err
}
