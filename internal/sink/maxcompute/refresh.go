package mcsink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"kpipe/internal/stream"
)

// gapPause keeps a field that no descriptor explains from causing a refresh for every batch.
const gapPause = time.Second

// newTypes returns the rows' message types that the table has not been fitted to.
func (t *target) newTypes(rows []deferredRow) (types []protoreflect.MessageDescriptor, err error) {
	if t.protobuf == nil {
		return nil, nil
	}
	var row stream.Row
	var arena stream.Arena
	for _, r := range rows {
		if arena.Reset(); row.Parse(r.text) != nil {
			continue
		}
		row.Line = r.line
		descriptor, _, err := t.protobuf.resolve(&row, &arena)
		if kind, fatal := stream.KindOf(err); fatal {
			return nil, kind.Errorf("%s: %w", row.Place(), err)
		}
		if err == nil && !t.types[descriptor] && !slices.Contains(types, descriptor) {
			types = append(types, descriptor)
		}
	}
	return types, nil
}

// refreshForGaps fetches the descriptors anew if a row has something that they
// do not explain. If that fails the load stops: going on could lose a field.
func (t *target) refreshForGaps(ctx context.Context, rows []deferredRow) error {
	if t.protobuf == nil || t.protobuf.messages.Descriptor() == nil {
		return nil
	}
	now := time.Now()
	maps.DeleteFunc(t.lookedUp, func(_ string, at time.Time) bool { return now.Sub(at) >= gapPause })
	e := newEncoder(t.config, t.plan.Load())
	e.now = now
	var row stream.Row
	var trial output
	var cause error
	for _, r := range rows {
		if trial.Reset(); row.Parse(r.text) != nil {
			continue
		}
		row.Line = r.line
		if gap, ok := errors.AsType[*schemaGap](e.encode(&row, &trial)); ok && t.lookedUp[gap.what].IsZero() {
			t.lookedUp[gap.what], cause = now, fmt.Errorf("%s needs newer descriptors", row.Place())
		}
	}
	if cause == nil {
		return nil
	}
	if changed, err := t.protobuf.messages.Refresh(); err != nil {
		return stream.Failed.Errorf("%w: %w", cause, err)
	} else if !changed {
		return nil
	}
	return t.follow(ctx, nil, t.protobuf.messages.Descriptor())
}

// startTimer refreshes the descriptors at each interval, whether or not rows come, until stop.
func (s *sink) startTimer(ctx context.Context) (stop func()) {
	if o := s.protobuf; o == nil || o.messages.Descriptor() == nil || o.refresh <= 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var timer sync.WaitGroup
	timer.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(s.protobuf.refresh):
				s.refresh(ctx)
			}
		}
	})
	return func() { cancel(); timer.Wait() }
}

// refresh only warns of a failure, since no row has needed the new descriptors yet.
func (s *sink) refresh(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.plan.Load() == nil || len(s.staged) > 0 { // DDL could outdate uploads that are pending or staged
		return
	}
	if changed, err := s.protobuf.messages.Refresh(); err != nil {
		s.env.Warnf("keeping the old descriptors: %v", err)
	} else if changed {
		if err := s.follow(ctx, nil, s.protobuf.messages.Descriptor()); err != nil && ctx.Err() == nil {
			s.env.Warnf("%v; unless that is mended, the next row stops the load", err)
		}
	}
}
