package read

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"kpipe/internal/kafka"
)

// goneWait is how long the brokers must deny a topic before it counts as deleted.
const goneWait = time.Second

func (r *reader) discover() error {
	if !r.o.endless || r.o.discover == 0 || time.Since(r.watch.lastDiscovery) < r.o.discover {
		return nil
	}
	err := r.refreshTopics()
	if r.watch.lastDiscovery = time.Now(); errors.Is(err, kafka.ErrUnreachable) {
		r.watch.unreachable(r.env, err)
		return nil
	}
	return err
}

// refreshTopics notices topics that have gone and, while following, starts on new partitions from their beginning.
func (r *reader) refreshTopics() error {
	topics, err := r.currentTopics()
	if err != nil {
		return err
	}
	before := r.known
	r.note(topics)
	for name, was := range before {
		switch now, exists := r.known[name]; {
		case exists && (now.ID == was.ID || now.ID == "" || was.ID == ""):
		case !r.o.endless || r.o.pattern == nil || r.o.checkpoint != "" || exists:
			return fmt.Errorf("topic %s was deleted during the read", name)
		default:
			r.env.Warnf("topic %s was deleted", name)
			r.forget(name)
		}
	}
	switch {
	case !r.o.endless || r.o.discover == 0:
		r.known = before
	case r.group == nil:
		return r.addNew(r.partitionsOf(topics))
	case !maps.EqualFunc(before, r.known, func(kafka.Topic, kafka.Topic) bool { return true }):
		return r.group.subscribe()
	}
	return nil
}

// currentTopics asks again while a known topic is missing, as it is from a broker that lags or has just started.
func (r *reader) currentTopics() ([]kafka.Topic, error) {
	for began := time.Now(); ; time.Sleep(goneWait / 20) {
		topics, err := r.topics(r.ctx)
		still := slices.DeleteFunc(slices.Clone(topics), func(t kafka.Topic) bool { return r.known[t.Name].Name == "" })
		missing := errors.Is(err, kafka.ErrNoTopic) || err == nil && len(still) < len(r.known)
		if !missing || time.Since(began) > goneWait {
			return topics, err
		}
	}
}

func (r *reader) forget(topic string) {
	for p, c := range r.cursors {
		if p.Topic == topic {
			r.advance(c, unlimited)
			delete(r.cursors, p)
		}
	}
}

func (r *reader) addNew(partitions []kafka.Partition) error {
	var fresh []kafka.Partition
	for _, p := range partitions {
		if r.cursors[p] == nil {
			fresh = append(fresh, p)
		}
	}
	starts, err := r.admin.Starts(r.ctx, fresh)
	cursors := map[kafka.Partition]*cursor{}
	for p, start := range starts {
		cursors[p] = endlessCursor(p, start)
	}
	r.add(cursors)
	return err
}
