package mcsink

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"kpipe/internal/delivery"
	mc "kpipe/internal/maxcompute"
)

// parallelCommits leaves most of the table's allowance to other writers.
const parallelCommits = mc.MaxConcurrentCommits / 4

// finishAll commits uploads side by side. One that can never be committed does
// not hold the others back, but any other failure ends the attempt.
func finishAll(uploads []stagedUpload, finish func(stagedUpload) error) error {
	var (
		mu    sync.Mutex
		f     commitFailure
		group errgroup.Group
	)
	group.SetLimit(parallelCommits)
	for _, u := range uploads {
		group.Go(func() error {
			mu.Lock()
			ended := f.cause != nil && !f.final()
			mu.Unlock()
			if ended {
				return nil
			}
			err := finish(u)
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				f.committed = append(f.committed, u)
			} else if f.cause == nil || f.final() {
				f.cause = fmt.Errorf("committing %s: %w", u.UploadID, err)
			}
			return nil
		})
	}
	if _ = group.Wait(); f.cause == nil {
		return nil
	}
	f.rest = slices.DeleteFunc(slices.Clone(uploads), func(u stagedUpload) bool { return slices.Contains(f.committed, u) })
	return &f
}

// A commitFailure says how far a commit over several partitions got.
type commitFailure struct {
	cause           error
	committed, rest []stagedUpload
}

// final reports whether trying again later would not help.
func (f *commitFailure) final() bool {
	return errors.Is(f.cause, mc.ErrDoubt) || errors.Is(f.cause, mc.ErrStale)
}

func (f *commitFailure) Unwrap() error { return f.cause }

func (f *commitFailure) Error() string {
	if len(f.committed) == 0 && len(f.rest) == 1 {
		return f.cause.Error()
	}
	return fmt.Sprintf("%v; committed: %s; not known to be: %s", f.cause, listUploads(f.committed), listUploads(f.rest))
}

func listUploads(uploads []stagedUpload) string {
	const most = 20
	var items []string
	for _, u := range uploads {
		items = append(items, fmt.Sprintf("%s (%d rows)", partitionText(u.Partition), u.Rows))
	}
	slices.Sort(items)
	switch {
	case len(items) == 0:
		return "none"
	case len(items) > most:
		items = append(items[:most], fmt.Sprintf("%d more", len(items)-most))
	}
	return strings.Join(items, ", ")
}

// inDoubt is delivery.ErrUnknown in the words of its cause.
type inDoubt struct{ error }

func (*inDoubt) Is(target error) bool { return target == delivery.ErrUnknown }
