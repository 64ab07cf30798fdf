package read

import (
	"context"
	"fmt"
	"maps"

	"kpipe/internal/app"
	"kpipe/internal/kafka"
	"kpipe/internal/ranges"
	"kpipe/internal/stream"
)

// A resolver turns the options into offsets, with a fixed number of lookups for any number of partitions.
type resolver struct {
	env   *app.Env
	o     *options
	admin kafka.Admin

	known map[string]kafka.Topic
	// rerun says that a checkpoint exists already, so that the flags' starts will not be used.
	rerun bool
	// loose holds the starts that were not chosen for their partition, and may well lie past a short one's end.
	loose map[kafka.Partition]bool
	// early holds the partitions that have no record at or after the start time yet, and that time.
	early map[kafka.Partition]int64
	// countedFrom holds the ends that starts were counted back from, so that the last N are no more than N.
	countedFrom kafka.Offsets
	// incomplete is why the ranges fall short of what was asked, if they do.
	incomplete error
}

// bounds is the extent of some partitions' logs at one moment.
type bounds struct {
	start   kafka.Offsets
	visible kafka.Offsets // the end at the reader's isolation level
	high    kafka.Offsets
}

func (r *resolver) bounds(ctx context.Context, partitions []kafka.Partition) (b bounds, err error) {
	if b.start, err = r.admin.Starts(ctx, partitions); err != nil {
		return b, err
	}
	if b.visible, err = r.admin.Ends(ctx, partitions, !r.o.uncommitted); err != nil {
		return b, err
	}
	b.high, err = r.admin.Ends(ctx, partitions, false)
	return b, err
}

// found is what the cluster says of the positions that need a lookup.
type found struct {
	committed kafka.Offsets
	stamps    map[kafka.Partition]kafka.Stamp
}

func (r *resolver) lookUp(ctx context.Context, partitions []kafka.Partition, position func(kafka.Partition) ranges.Position) (f found, err error) {
	var committed []kafka.Partition
	byTime := map[int64][]kafka.Partition{}
	for _, p := range partitions {
		switch at := position(p); at.Kind {
		case ranges.Committed:
			committed = append(committed, p)
		case ranges.Time:
			byTime[at.N] = append(byTime[at.N], p)
		}
	}
	if len(committed) > 0 {
		if f.committed, err = r.admin.Committed(ctx, r.o.offsetGroup, committed); err != nil {
			return f, err
		}
	}
	f.stamps = map[kafka.Partition]kafka.Stamp{}
	for millis, some := range byTime {
		stamps, err := r.admin.After(ctx, some, millis)
		if err != nil {
			return f, err
		}
		maps.Copy(f.stamps, stamps)
	}
	return f, nil
}

// offset resolves a position. It is not ok if the group has no offset there, or nothing is stamped that late.
func (f found) offset(p kafka.Partition, at ranges.Position, b bounds) (offset int64, ok bool) {
	switch at.Kind {
	case ranges.End:
		return b.visible[p], true
	case ranges.Offset:
		return at.N, true
	case ranges.Last:
		return max(b.visible[p]-at.N, b.start[p]), true
	case ranges.Committed:
		offset, ok = f.committed[p]
		return offset, ok
	case ranges.Time:
		stamp, ok := f.stamps[p]
		return stamp.Offset, ok
	}
	return b.start[p], true
}

func (r *resolver) from(p kafka.Partition) ranges.Position {
	at, _ := r.o.from.For(p.Topic, p.ID)
	if at.Kind == ranges.Unset && r.o.group != "" {
		at.Kind = ranges.Committed
	}
	return at
}

func (r *resolver) to(p kafka.Partition) ranges.Position {
	at, _ := r.o.to.For(p.Topic, p.ID)
	return at
}

// starts says where the flags start each partition.
func (r *resolver) starts(ctx context.Context, partitions []kafka.Partition) (kafka.Offsets, error) {
	starts := kafka.Offsets{}
	if r.o.rangesFile != "" {
		for i := len(r.o.ranges) - 1; i >= 0; i-- {
			span := r.o.ranges[i]
			starts[kafka.Partition{Topic: span.Topic, ID: span.Partition}] = span.From
		}
		return starts, nil
	}
	// The ends come first: whatever is written after them then lies after every start.
	b, err := r.bounds(ctx, partitions)
	if err != nil {
		return nil, err
	}
	f, err := r.lookUp(ctx, partitions, r.from)
	if err != nil {
		return nil, err
	}
	r.loose, r.early, r.countedFrom = map[kafka.Partition]bool{}, map[kafka.Partition]int64{}, kafka.Offsets{}
	someReached := false
	for _, p := range partitions {
		at := r.from(p)
		offset, ok := f.offset(p, at, b)
		switch {
		case ok:
		case at.Kind == ranges.Time:
			offset, r.early[p] = b.high[p], at.N
		default:
			if offset, err = r.withoutOffset(p, b); err != nil {
				return nil, err
			}
		}
		starts[p] = offset
		if at.Kind == ranges.Last || at.Kind == ranges.End {
			r.countedFrom[p] = b.visible[p]
		}
		if _, byNumber := r.o.from.For(p.Topic, p.ID); at.Kind == ranges.Offset && !byNumber {
			r.loose[p], someReached = true, someReached || offset <= b.high[p]
		}
	}
	if !someReached || r.o.endless || r.o.group != "" || r.o.checkpoint != "" {
		clear(r.loose)
	}
	return starts, r.checkTimeStarts(starts, f, b)
}

// withoutOffset says where a group with no committed offset starts.
func (r *resolver) withoutOffset(p kafka.Partition, b bounds) (int64, error) {
	switch r.o.reset {
	case resetFail:
		return 0, fmt.Errorf("group %s has no committed offset for %s; --reset beginning or --reset end says where to start", r.o.offsetGroup, p)
	case resetEnd:
		return b.visible[p], nil
	}
	return b.start[p], nil
}

// inRange returns offset if the log has it. Otherwise it fails, or says where --reset goes and reports that.
func (r *resolver) inRange(p kafka.Partition, offset int64, b bounds) (int64, error) {
	var problem string
	switch {
	case offset < b.start[p]:
		problem = fmt.Sprintf("%s: offset %d is gone, since the log now starts at %d", p, offset, b.start[p])
	case offset > b.high[p]:
		problem = fmt.Sprintf("%s: offset %d is past the end of the log at %d", p, offset, b.high[p])
	default:
		return offset, nil
	}
	to := b.start[p]
	switch {
	case offset > b.high[p] && r.o.checkpoint != "":
		return 0, fmt.Errorf("%s; the topic was truncated, or deleted and created anew, so checkpoint %s no longer fits it", problem, r.o.checkpoint)
	case r.o.reset == resetEnd:
		to = b.visible[p]
	case r.o.reset != resetBeginning:
		return 0, fmt.Errorf("%s; --reset beginning or --reset end would go on from there", problem)
	}
	r.env.Warnf("%s; going on from %d", problem, to)
	r.env.Stats.Counter("skipped_offsets").Add(max(to-offset, 0))
	return to, nil
}

// cursors checks the starts against the logs, and finds the ends.
func (r *resolver) cursors(ctx context.Context, starts kafka.Offsets) (map[kafka.Partition]*cursor, error) {
	partitions := starts.Partitions()
	// In this order, an end that was found lies inside the bounds. Otherwise records that came between
	// the two lookups would fall between this window and the next.
	ends, err := r.lookUp(ctx, partitions, r.to)
	if err != nil {
		return nil, err
	}
	b, err := r.bounds(ctx, partitions)
	if err != nil {
		return nil, err
	}
	spans, err := r.spans(ctx, starts, ends, b)
	if err != nil {
		return nil, err
	}
	cursors := map[kafka.Partition]*cursor{}
	var short []kafka.Partition
	for _, p := range partitions {
		c := &cursor{partition: p, spans: spans[p], notBefore: r.early[p]}
		c.moveTo(starts[p])
		switch {
		case r.loose[p] && c.next > b.high[p]:
			short = append(short, p)
		case c.done() && c.next <= b.high[p] && r.o.rangesFile != "":
		default:
			start, err := r.inRange(p, c.next, b)
			if err != nil {
				return nil, err
			}
			c.moveTo(start)
		}
		cursors[p] = c
	}
	if len(short) > 0 {
		r.env.Warnf("--from is past the end of %s", named(short))
	}
	return cursors, nil
}

// spans gives each partition its ranges. All but those of a plan start at 0, and leave the start to the cursor.
func (r *resolver) spans(ctx context.Context, starts kafka.Offsets, f found, b bounds) (map[kafka.Partition][]ranges.Range, error) {
	if r.o.rangesFile != "" {
		return r.plannedSpans(b), nil
	}
	partitions := starts.Partitions()
	spans := map[kafka.Partition][]ranges.Range{}
	var held []kafka.Partition
	for _, p := range partitions {
		end := int64(unlimited)
		if at := r.to(p); at.Kind != ranges.Unset && at.Kind != ranges.End {
			if offset, ok := f.offset(p, at, b); ok || at.Kind == ranges.Committed {
				end = offset
			}
		}
		if !r.o.endless {
			if end > b.visible[p] && b.high[p] > max(b.visible[p], starts[p]) {
				held = append(held, p)
			}
			end = min(end, b.visible[p])
			if counted, ok := r.countedFrom[p]; ok {
				end = min(end, counted)
			}
		}
		spans[p] = []ranges.Range{{Topic: p.Topic, Partition: p.ID, To: end}}
	}
	r.warnHeld(ctx, held, b)
	return spans, r.checkTimeEnds(ctx, partitions, f)
}

// warnHeld reports the partitions where an open transaction hides part of the range.
func (r *resolver) warnHeld(ctx context.Context, held []kafka.Partition, b bounds) {
	// The two ends also differ if a record came between the two lookups.
	now, err := r.admin.Ends(ctx, held, true)
	var open []kafka.Partition
	for _, p := range held {
		if err != nil || now[p] < b.high[p] {
			open = append(open, p)
		}
	}
	if len(open) > 0 {
		r.env.Warnf("an open transaction cut the range short: %s", listed(open, func(p kafka.Partition) string {
			return fmt.Sprintf("%s is read up to offset %d of %d", p, b.visible[p], b.high[p])
		}))
	}
}

func (r *resolver) plannedSpans(b bounds) map[kafka.Partition][]ranges.Range {
	spans := map[kafka.Partition][]ranges.Range{}
	for _, span := range r.o.ranges {
		p := kafka.Partition{Topic: span.Topic, ID: span.Partition}
		if span.To > b.visible[p] {
			r.incomplete = stream.Incomplete.Errorf("%s can be read only up to offset %d, and a range ends at %d", p, b.visible[p], span.To)
			span.To = max(b.visible[p], span.From)
		}
		spans[p] = append(spans[p], span)
	}
	return spans
}
