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

// fetchLimits are the most that a broker should send, of one partition and in all.
type fetchLimits struct{ partition, total int32 }

var (
	peekLimits   = fetchLimits{256 << 10, 16 << 20}
	sampleLimits = fetchLimits{32 << 10, 256 << 10}
)

// recordOverhead is about what either client keeps beside a fetched record's bytes.
const recordOverhead = 350

// A reply is what a partition's leader sent.
type reply struct {
	*kmsg.FetchResponseTopicPartition
	partition kafka.Partition
	offset    int64
	leader    int32
}

// Peek implements kafka.Admin.
func (a *Admin) Peek(ctx context.Context, from kafka.Offsets, visit func(kafka.Fetch)) error {
	left := maps.Clone(from)
	// A reply has a size limit, so some partitions may need another round.
	for before := 0; len(left) > 0 && len(left) != before; {
		before = len(left)
		if err := a.retry(ctx, func(ctx context.Context) error {
			return a.fetchOnce(ctx, left, peekLimits, func(r reply) error { return a.peeked(r, left, visit) })
		}); err != nil {
			return err
		}
	}
	return nil
}

// Expansion implements kafka.Admin.
func (a *Admin) Expansion(ctx context.Context, from kafka.Offsets) (total float64, err error) {
	worst := map[int32]float64{} // by broker
	err = a.fetchOnce(ctx, from, sampleLimits, func(r reply) error {
		var sent, held int
		a.decode(r, func(batch kgo.FetchBatchMetrics) {
			sent, held = sent+batch.CompressedBytes, held+batch.UncompressedBytes+batch.NumRecords*recordOverhead
		})
		worst[r.leader] = max(worst[r.leader], float64(held)/float64(max(sent, 1)))
		return nil
	})
	for _, expansion := range worst {
		total += expansion
	}
	return total, err
}

// fetchOnce asks each leader for its partitions, and does not wait for records.
func (a *Admin) fetchOnce(ctx context.Context, from kafka.Offsets, limits fetchLimits, visit func(reply) error) error {
	partitions := from.Partitions()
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
		resp, err := a.fetchRequest(led, from, ids, limits).RequestWith(ctx, a.client.Broker(int(leader)))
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
				p := kafka.Partition{Topic: t.Topic, ID: t.Partitions[i].Partition}
				if err := visit(reply{&t.Partitions[i], p, from[p], leader}); err != nil {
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

func (a *Admin) fetchRequest(partitions []kafka.Partition, from kafka.Offsets, ids map[string][16]byte, limits fetchLimits) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes = limits.total
	if !a.settings.ReadUncommitted {
		req.IsolationLevel = 1
	}
	for topic, numbers := range byTopic(partitions) {
		t := kmsg.FetchRequestTopic{Topic: topic, TopicID: ids[topic]}
		for _, id := range numbers {
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition, p.FetchOffset, p.PartitionMaxBytes = id, from[kafka.Partition{Topic: topic, ID: id}], limits.partition
			t.Partitions = append(t.Partitions, p)
		}
		req.Topics = append(req.Topics, t)
	}
	return req
}

func (a *Admin) decode(r reply, each func(kgo.FetchBatchMetrics)) (_ kgo.FetchPartition, next int64) {
	opts := kgo.ProcessFetchPartitionOpts{Offset: r.offset, IsolationLevel: isolation(a.settings), Topic: r.partition.Topic, Partition: r.partition.ID}
	return kgo.ProcessFetchPartition(opts, r.FetchResponseTopicPartition, kgo.DefaultDecompressor(), each)
}

// peeked removes from left each partition that it visits.
func (a *Admin) peeked(r reply, left kafka.Offsets, visit func(kafka.Fetch)) error {
	got, next := a.decode(r, nil)
	if got.Err != nil && !errors.Is(got.Err, kerr.OffsetOutOfRange) {
		return readError(r.partition, got.Err)
	}
	if got.Err == nil && next == r.offset {
		return nil
	}
	var c converter
	visit(kafka.Fetch{Partition: r.partition, Records: c.convert(got.Records), Next: next, Err: classify(got.Err)})
	delete(left, r.partition)
	return nil
}
