package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// sinkPatience is how long a sink that holds the lock may leave the checkpoint as it is while the
// reader waits for it. It is far above what a sink's own timeouts and retries add up to.
const sinkPatience = 30 * time.Minute

// ErrSinkGone says that the sink took the run on and has since ended.
var ErrSinkGone = errors.New("the sink has ended")

// Await is the reader's side of the file. It waits at most patience for the sink to take this run
// on, then for as long as the sink lives and gets on, until ready holds.
func Await(ctx context.Context, path, run string, patience time.Duration, ready func(*State) bool) (*State, error) {
	began := time.Now()
	wave, waveSeen := int64(-1), began
	for {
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
			if state.Done.Number != wave {
				wave, waveSeen = state.Done.Number, time.Now()
			}
			if time.Since(waveSeen) > sinkPatience {
				return nil, fmt.Errorf("the sink holds checkpoint %s but has committed nothing for %v; end it, and run the same command again", path, sinkPatience)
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
