package kafkasource

import (
	"context"
	"maps"
	"slices"

	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

// resume replaces the flags' starts by a checkpoint's offsets. A partition that it lacks is new.
func (r *resolver) resume(ctx context.Context, starts kafka.Offsets, done stream.Offsets) (kafka.Offsets, error) {
	resumed := kafka.Offsets{}
	var added []kafka.Partition
	for p, start := range starts {
		offset, ok := done.Get(p.Topic, p.ID)
		resumed[p] = offset
		if !ok {
			added = append(added, p)
		}
		if !ok || offset != start {
			delete(r.early, p)
		}
	}
	beginnings, err := r.beginnings(ctx, added)
	maps.Copy(resumed, beginnings)
	return resumed, err
}

// moveGroup commits the flags' starts for a member, which then starts where its group is.
func (r *resolver) moveGroup(ctx context.Context, partitions []kafka.Partition) error {
	if !r.o.MovesGroup() || r.rerun {
		return nil
	}
	starts, err := r.starts(ctx, partitions)
	if err != nil {
		return err
	}
	b, err := r.bounds(ctx, partitions)
	if err != nil {
		return err
	}
	for _, p := range partitions { // a broker takes any offset, and the group's old ones would be lost
		if starts[p], err = r.inRange(p, starts[p], b); err != nil {
			return err
		}
	}
	return r.admin.Commit(ctx, r.o.Group, starts)
}

// memberStarts says where a member starts its assigned partitions, and which offsets the group has
// there already. Initial lists, in order, the partitions that existed when the run began.
func (r *resolver) memberStarts(ctx context.Context, assigned, initial []kafka.Partition) (starts, committed kafka.Offsets, err error) {
	if len(assigned) == 0 {
		return nil, kafka.Offsets{}, nil
	}
	if committed, err = r.admin.Committed(ctx, r.o.Group, slices.Concat(assigned, initial)); err != nil {
		return nil, nil, err
	}
	b, err := r.bounds(ctx, assigned)
	if err != nil {
		return nil, nil, err
	}
	starts = kafka.Offsets{}
	var lacking, added []kafka.Partition
	for _, p := range assigned {
		offset, ok := committed[p]
		_, wasThere := slices.BinarySearchFunc(initial, p, kafka.Partition.Compare)
		switch {
		case ok:
			starts[p], err = r.inRange(p, offset, b)
		case wasThere:
			lacking = append(lacking, p)
			starts[p], err = r.withoutOffset(p, b)
		default:
			added = append(added, p)
		}
		if err != nil {
			return nil, nil, err
		}
		if starts[p] < offset {
			delete(committed, p) // a reset may go backwards
		}
	}
	r.warnStartsWithoutOffset(lacking, committed, b)
	beginnings, err := r.beginnings(ctx, added)
	maps.Copy(starts, beginnings)
	return starts, committed, err
}
