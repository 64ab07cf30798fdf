package kafkasource

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"kpipe/internal/kafka"
	"kpipe/internal/ranges"
	"kpipe/internal/stream"
)

// choose finds the partitions to read, and refuses flags that name one that is not there.
func (r *resolver) choose(ctx context.Context) ([]kafka.Partition, error) {
	if r.o.RangesFile != "" && len(r.o.ranges) == 0 {
		return nil, nil
	}
	topics, err := r.topics(ctx)
	if err != nil {
		return nil, err
	}
	r.known = byName(topics)
	switch {
	case len(topics) == 0 && !r.o.Endless:
		return nil, fmt.Errorf("no topic's whole name matches %s", r.o.Identity.Topics)
	case len(topics) == 0:
		r.env.Warnf("no topic's whole name matches %s yet", r.o.Identity.Topics)
		return nil, nil
	case r.o.RangesFile != "":
		return r.rangePartitions()
	}
	for _, t := range topics {
		if i := slices.IndexFunc(r.o.Partitions, func(id int32) bool { return id >= t.Partitions }); i >= 0 {
			return nil, noPartition(t, r.o.Partitions[i])
		}
	}
	for flag, positions := range map[string]ranges.Positions{"--from": r.o.From, "--to": r.o.To} {
		for target := range positions {
			if !slices.ContainsFunc(topics, func(t kafka.Topic) bool { return target.Covers(t.Name, max(min(target.Partition, t.Partitions-1), 0)) }) {
				return nil, stream.Usage.Errorf("%s names %s, which is not among what is read", flag, target)
			}
		}
	}
	return r.partitionsOf(topics), nil
}

func noPartition(t kafka.Topic, id int32) error {
	return fmt.Errorf("topic %s has no partition %d: its partitions are 0 to %d", t.Name, id, t.Partitions-1)
}

func (r *resolver) topics(ctx context.Context) ([]kafka.Topic, error) {
	topics, err := r.admin.Topics(ctx, r.o.Topics...)
	if r.o.Pattern == nil {
		return topics, err
	}
	return slices.DeleteFunc(topics, func(t kafka.Topic) bool {
		// The broker flags only some of the topics that Kafka's own tools keep under two underscores.
		return t.Internal || strings.HasPrefix(t.Name, "__") || !r.o.Pattern.MatchString(t.Name)
	}), err
}

func byName(topics []kafka.Topic) map[string]kafka.Topic {
	named := map[string]kafka.Topic{}
	for _, t := range topics {
		named[t.Name] = t
	}
	return named
}

func (r *resolver) partitionsOf(topics []kafka.Topic) []kafka.Partition {
	var partitions []kafka.Partition
	for _, t := range topics {
		for id := range t.Partitions {
			if (r.o.Partitions == nil || slices.Contains(r.o.Partitions, id)) && r.o.Shard.HasPartition(t.Name, id) {
				partitions = append(partitions, kafka.Partition{Topic: t.Name, ID: id})
			}
		}
	}
	return partitions
}

func (r *resolver) rangePartitions() ([]kafka.Partition, error) {
	var partitions []kafka.Partition
	for _, span := range r.o.ranges {
		if t := r.known[span.Topic]; span.Partition >= t.Partitions {
			return nil, noPartition(t, span.Partition)
		}
		partitions = append(partitions, kafka.Partition{Topic: span.Topic, ID: span.Partition})
	}
	return slices.Compact(partitions), nil
}

// listed names a few partitions for a message.
func listed(partitions []kafka.Partition, describe func(kafka.Partition) string) string {
	const most = 5
	slices.SortFunc(partitions, kafka.Partition.Compare)
	var parts []string
	for _, p := range partitions[:min(len(partitions), most)] {
		parts = append(parts, describe(p))
	}
	if len(partitions) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(partitions)-most))
	}
	return strings.Join(parts, ", ")
}

// named says each topic once.
func named(partitions []kafka.Partition) string {
	topic := ""
	return listed(partitions, func(p kafka.Partition) string {
		if p.Topic == topic {
			return fmt.Sprint(p.ID)
		}
		topic = p.Topic
		return p.String()
	})
}
