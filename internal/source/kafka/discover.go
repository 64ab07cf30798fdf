package kafkasource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"kpipe/internal/kafka"
)

// goneWait is how long the brokers must deny a topic before it counts as deleted.
const goneWait = time.Second

// DefaultDiscover is also how often a follower with --discover 0 looks for deleted topics.
const DefaultDiscover = 5 * time.Second

// survey lists the chosen topics, and says which of the known ones were deleted, even if another now
// has the name. Any goroutine may call it.
func (r *resolver) survey(ctx context.Context, known map[string]kafka.Topic) (topics []kafka.Topic, deleted []string, err error) {
	// A broker that lags or has just started denies a topic for a moment.
	for began := time.Now(); ; time.Sleep(goneWait / 20) {
		topics, err = r.topics(ctx)
		if err != nil && !errors.Is(err, kafka.ErrNoTopic) {
			return nil, nil, err
		}
		now := byName(topics)
		deleted = slices.DeleteFunc(slices.Sorted(maps.Keys(known)), func(name string) bool {
			topic, exists := now[name]
			return exists && (topic.ID == known[name].ID || topic.ID == "" || known[name].ID == "")
		})
		if err == nil && len(deleted) == 0 || time.Since(began) > goneWait {
			return topics, deleted, err
		}
	}
}

// checkTopics fails if a topic that is being read was deleted: a client goes on at the old offsets in
// a new topic of that name. Only a follower of a pattern, with no checkpoint, may lose a topic.
func (r *reader) checkTopics(ctx context.Context) ([]kafka.Topic, error) {
	positions := r.positions()
	topics, deleted, err := r.survey(ctx, r.known)
	if errors.Is(err, kafka.ErrNoTopic) {
		return nil, fmt.Errorf("%w; it was deleted during the read", err)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range deleted {
		_, replaced := byName(topics)[name]
		switch {
		case replaced:
			return nil, fmt.Errorf("topic %s was deleted during the read and created anew, so the last rows may be the new topic's", name)
		case !r.o.Endless || r.o.Pattern == nil || r.o.Checkpoint != "":
			return nil, fmt.Errorf("topic %s was deleted during the read", name)
		}
		r.env.Warnf("topic %s was deleted", name)
		r.forget(name)
	}
	r.checkedAt, r.checkedRows = positions, r.out.rows
	return topics, nil
}

// confirmRows makes sure that all that has been read came from the topics that were chosen.
func (r *reader) confirmRows(ctx context.Context) error {
	if r.checkedRows == r.out.rows && maps.Equal(r.checkedAt, r.positions()) {
		return nil
	}
	_, err := r.checkTopics(ctx)
	return err
}

func (r *reader) discoverIfDue() error {
	if !r.o.Endless || time.Since(r.watch.lastDiscovery) < cmp.Or(r.o.Discover, DefaultDiscover) {
		return nil
	}
	err := r.refreshTopics()
	r.watch.lastDiscovery = time.Now()
	if errors.Is(err, kafka.ErrUnreachable) {
		r.watch.unreachable(r.env, err)
		return nil
	}
	return err
}

// refreshTopics notices topics that have gone and, while following, starts on new partitions from their beginning.
func (r *reader) refreshTopics() error {
	var topics []kafka.Topic
	err := r.within(r.o.Connection.Timeout+goneWait, func(ctx context.Context) (err error) {
		topics, err = r.checkTopics(ctx)
		return err
	})
	if err != nil || !r.o.Endless {
		return err
	}
	if r.o.Discover == 0 {
		r.warnUndiscovered(topics)
		return nil
	}
	before := r.known
	r.known = byName(topics)
	if r.group == nil {
		return r.addNew(r.newPartitions(topics))
	}
	if slices.ContainsFunc(topics, func(t kafka.Topic) bool { return t.Partitions > before[t.Name].Partitions }) {
		r.watch.lastRow = time.Now().Add(2 * r.o.Discover) // the member is not idle until the group has noticed too
	}
	if len(r.known) > len(before) {
		return r.group.subscribe()
	}
	return nil
}

func (r *reader) warnUndiscovered(topics []kafka.Topic) {
	if unread := r.newPartitions(topics); len(unread) > 0 && r.group == nil && !r.warnedOfGrowth {
		r.env.Warnf("--discover 0 leaves unread what was added: %s", named(unread))
		r.warnedOfGrowth = true
	}
}

func (r *reader) forget(topic string) {
	r.known = maps.Clone(r.known) // a rebalance may be reading it
	delete(r.known, topic)
	for p, c := range r.cursors {
		if p.Topic == topic {
			r.advance(c, Unlimited)
			delete(r.cursors, p)
		}
	}
}

func (r *reader) newPartitions(topics []kafka.Topic) []kafka.Partition {
	return slices.DeleteFunc(r.partitionsOf(topics), func(p kafka.Partition) bool { return r.cursors[p] != nil })
}

// beginnings returns where to start partitions that have appeared since the job began.
func (r *reader) beginnings(added []kafka.Partition) (kafka.Offsets, error) {
	starts, err := r.admin.Starts(r.ctx, added)
	r.warnExpired(starts)
	return starts, err
}

func (r *reader) warnExpired(beginnings kafka.Offsets) {
	if expired := slices.DeleteFunc(beginnings.Partitions(), func(p kafka.Partition) bool { return beginnings[p] == 0 }); len(expired) > 0 {
		r.env.Warnf("the first records of what was added are gone, unread: %s", listed(expired, func(p kafka.Partition) string {
			return fmt.Sprintf("%s starts at offset %d", p, beginnings[p])
		}))
	}
}

func (r *reader) addNew(added []kafka.Partition) error {
	starts, err := r.beginnings(added)
	cursors := map[kafka.Partition]*cursor{}
	for p, start := range starts {
		cursors[p] = endlessCursor(p, start)
	}
	r.add(cursors)
	return err
}
