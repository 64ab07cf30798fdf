package franz

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kpipe/internal/kafka"
)

const (
	peekPartitionBytes = 256 << 10
	peekBytes          = 16 << 20
)

// Peek implements kafka.Admin.
func (a *Admin) Peek(ctx context.Context, from kafka.Offsets, visit func(kafka.Fetch)) error {
	left := maps.Clone(from)
	// A reply has a size limit, so some partitions may need another round.
	for before := 0; len(left) > 0 && len(left) != before; {
		before = len(left)
		if err := a.retry(ctx, func(ctx context.Context) error { return a.peekRound(ctx, left, visit) }); err != nil {
			return err
		}
	}
	return nil
}

// peekRound removes from left each partition that it visits.
func (a *Admin) peekRound(ctx context.Context, left kafka.Offsets, visit func(kafka.Fetch)) error {
	partitions := left.Partitions()
	leaders, ids, err := a.leaders(ctx, slices.Collect(maps.Keys(byTopic(partitions))))
	if err != nil {
		return err
	}
	byLeader := map[int32][]kafka.Partition{}
	for _, p := range partitions {
		leader, ok := leaders[p]
		if !ok {
			return fmt.Errorf("%s: %w", p, kerr.LeaderNotAvailable)
		}
		byLeader[leader] = append(byLeader[leader], p)
	}
	names := map[[16]byte]string{}
	for name, id := range ids {
		names[id] = name
	}
	for leader, led := range byLeader {
		resp, err := a.peekRequest(led, left, ids).RequestWith(ctx, a.client.Broker(int(leader)))
		if err == nil {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		if err != nil {
			return err
		}
		for _, t := range resp.Topics {
			if t.Topic == "" {
				t.Topic = names[t.TopicID]
			}
			for i := range t.Partitions {
				if err := a.peeked(t.Topic, &t.Partitions[i], left, visit); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// leaders finds the broker of each partition, and each topic's id.
func (a *Admin) leaders(ctx context.Context, names []string) (map[kafka.Partition]int32, map[string][16]byte, error) {
	resp, err := a.metadata(ctx, names)
	if err != nil {
		return nil, nil, err
	}
	leaders, ids := map[kafka.Partition]int32{}, map[string][16]byte{}
	for _, t := range resp.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return nil, nil, fmt.Errorf("topic %s: %w", *t.Topic, err)
		}
		ids[*t.Topic] = t.TopicID
		for _, p := range t.Partitions {
			if p.Leader >= 0 {
				leaders[kafka.Partition{Topic: *t.Topic, ID: p.Partition}] = p.Leader
			}
		}
	}
	return leaders, ids, nil
}

func (a *Admin) peekRequest(partitions []kafka.Partition, from kafka.Offsets, ids map[string][16]byte) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes = peekBytes
	if !a.settings.ReadUncommitted {
		req.IsolationLevel = 1
	}
	for topic, numbers := range byTopic(partitions) {
		t := kmsg.FetchRequestTopic{Topic: topic, TopicID: ids[topic]}
		for _, id := range numbers {
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition, p.FetchOffset, p.PartitionMaxBytes = id, from[kafka.Partition{Topic: topic, ID: id}], peekPartitionBytes
			t.Partitions = append(t.Partitions, p)
		}
		req.Topics = append(req.Topics, t)
	}
	return req
}

func (a *Admin) peeked(topic string, reply *kmsg.FetchResponseTopicPartition, left kafka.Offsets, visit func(kafka.Fetch)) error {
	p := kafka.Partition{Topic: topic, ID: reply.Partition}
	got, next := kgo.ProcessFetchPartition(
		kgo.ProcessFetchPartitionOpts{Offset: left[p], IsolationLevel: isolation(a.settings), Topic: topic, Partition: p.ID},
		reply, kgo.DefaultDecompressor(), nil)
	if got.Err != nil && !errors.Is(got.Err, kerr.OffsetOutOfRange) {
		return fmt.Errorf("%s: %w", p, got.Err)
	}
	if got.Err == nil && next == left[p] {
		return nil
	}
	var c converter
	visit(kafka.Fetch{Partition: p, Records: c.convert(got.Records), Next: next, Err: classify(got.Err)})
	delete(left, p)
	return nil
}
