package kafkasource

import (
	"context"

	"kpipe/internal/kafka"
	"kpipe/internal/ranges"
)

// boundaries finds, in each partition, the first record that is stamped at or after a time and that
// a consumer gets. The broker's own lookup only says where to start: it can stop at an aborted record,
// or at a transaction marker, whose clock is years ahead in a copy of old records.
//
// Where the lookup is lower, the search starts at the partition's floor.
func (r *resolver) boundaries(ctx context.Context, partitions []kafka.Partition, millis int64, b bounds, floors kafka.Offsets) (map[kafka.Partition]kafka.Boundary, error) {
	millis = max(millis, 0) // no lookup finds a record from before 1970
	from, err := r.admin.After(ctx, partitions, millis)
	if err != nil {
		return nil, err
	}
	for p, offset := range from {
		from[p] = max(offset, b.start[p], floors[p])
	}
	found, err := r.admin.Search(ctx, from, b.visible, millis)
	if err != nil {
		return nil, err
	}
	for _, p := range partitions {
		if _, searched := found[p]; !searched {
			found[p] = kafka.Boundary{Offset: b.high[p]}
		}
	}
	return found, nil
}

// endFloors returns the starts before which no end by time need be searched for: those of an
// earlier time, and what a checkpoint has read of such a window.
func (r *resolver) endFloors(starts kafka.Offsets) kafka.Offsets {
	floors := kafka.Offsets{}
	for p, start := range starts {
		end := r.o.Until
		if to := r.to(p); to.Kind == ranges.Time {
			end = to.N
		}
		if from := r.from(p); from.Kind == ranges.Unset || from.Kind == ranges.Beginning || from.Kind == ranges.Time && from.N <= end {
			floors[p] = start
		}
	}
	return floors
}
