package load

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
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
	t.refreshed = now
	if changed, err := t.protobuf.messages.Refresh(); err != nil {
		return stream.Failed.Errorf("%w: %w", cause, err)
	} else if !changed {
		return nil
	}
	return t.follow(ctx, nil, t.protobuf.messages.Descriptor())
}

// refreshIfDue is the timer. Its failure is only a warning, since no row has needed it yet.
func (t *target) refreshIfDue(ctx context.Context) error {
	o := t.protobuf
	if o == nil || o.messages.Descriptor() == nil || o.refresh == 0 || time.Since(t.refreshed) < o.refresh {
		return nil
	}
	changed, err := o.messages.Refresh()
	if t.refreshed = time.Now(); err != nil {
		t.env.Warnf("keeping the old descriptors: %v", err)
	}
	if !changed {
		return nil
	}
	return t.follow(ctx, nil, o.messages.Descriptor())
}
