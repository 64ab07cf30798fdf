package kafkasource

import (
	"errors"
	"slices"

	"kpipe/internal/kafka"
)

// rebalance replaces the cursors and the consumer when the assignment has changed. A fresh
// consumer cannot hold records fetched for an earlier position.
func (r *reader) rebalance() error {
	m := r.group
	if m == nil {
		return nil
	}
	m.mu.Lock()
	generation, assigned := m.generation, m.assigned
	m.mu.Unlock()
	if generation == m.reading {
		return nil
	}
	if r.consumer != nil {
		r.consumer.Close()
	}
	r.consumer, r.cursors, r.unread, r.moved, r.resting = nil, nil, 0, nil, nil
	cursors, committed, err := r.groupCursors(assigned)
	if errors.Is(err, kafka.ErrUnreachable) {
		r.watch.unreachable(r.env, err)
		return nil
	}
	if err != nil {
		return err
	}
	r.add(cursors)
	m.mu.Lock()
	if m.reading = generation; m.generation == generation {
		m.written, m.topics, m.committed = r.positions(), r.known, committed
	}
	m.mu.Unlock()
	r.watch.wrote()
	// A start chosen by --reset end would be lost if the next owner had to choose again.
	if err := m.commit(false); err != nil {
		r.env.Warnf("%v", err)
	}
	return nil
}

func (r *reader) groupCursors(assigned []kafka.Partition) (map[kafka.Partition]*cursor, kafka.Offsets, error) {
	if len(assigned) == 0 {
		return nil, kafka.Offsets{}, nil
	}
	committed, err := r.admin.Committed(r.ctx, r.o.Group, slices.Concat(assigned, r.group.initial))
	if err != nil {
		return nil, nil, err
	}
	b, err := r.bounds(r.ctx, assigned)
	if err != nil {
		return nil, nil, err
	}
	cursors := map[kafka.Partition]*cursor{}
	added := kafka.Offsets{}
	var lacking []kafka.Partition
	for _, p := range assigned {
		start, ok := committed[p]
		switch {
		case ok:
			start, err = r.inRange(p, start, b)
		case r.group.wasThere(p):
			lacking = append(lacking, p)
			start, err = r.withoutOffset(p, b)
		default:
			start, added[p] = b.start[p], b.start[p]
		}
		if err != nil {
			return nil, nil, err
		}
		if start < committed[p] {
			delete(committed, p) // a reset may go backwards
		}
		cursors[p] = endlessCursor(p, start)
	}
	r.warnExpired(added)
	r.warnStartsWithoutOffset(lacking, committed, b)
	return cursors, committed, nil
}
