package franz

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kpipe/internal/kafka"
)

// The timeoffsets that ask for a log's ends.
const (
	latest   = -1
	earliest = -2
)

// Starts implements kafka.Admin.
func (a *Admin) Starts(ctx context.Context, partitions []kafka.Partition) (kafka.Offsets, error) {
	return a.list(ctx, partitions, earliest, false)
}

// Ends implements kafka.Admin.
func (a *Admin) Ends(ctx context.Context, partitions []kafka.Partition, stable bool) (kafka.Offsets, error) {
	return a.list(ctx, partitions, latest, stable)
}

// After implements kafka.Admin.
func (a *Admin) After(ctx context.Context, partitions []kafka.Partition, millis int64) (kafka.Offsets, error) {
	return a.list(ctx, partitions, max(millis, 0), false)
}

func (a *Admin) list(ctx context.Context, partitions []kafka.Partition, timestamp int64, stable bool) (kafka.Offsets, error) {
	offsets := kafka.Offsets{}
	if len(partitions) == 0 {
		return offsets, nil
	}
	req := kmsg.NewPtrListOffsetsRequest()
	if stable {
		req.IsolationLevel = 1
	}
	for topic, ids := range byTopic(partitions) {
		t := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for _, id := range ids {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = id, timestamp
			t.Partitions = append(t.Partitions, p)
		}
		req.Topics = append(req.Topics, t)
	}
	err := a.retry(ctx, func(ctx context.Context) error {
		resp, err := req.RequestWith(ctx, a.client)
		if err != nil {
			return err
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				partition := kafka.Partition{Topic: t.Topic, ID: p.Partition}
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return readError(partition, err)
				}
				if p.Offset >= 0 {
					offsets[partition] = p.Offset
				}
			}
		}
		// An end that went missing must not pass for an empty partition.
		if timestamp < 0 && len(offsets) < len(partitions) {
			return kerr.OffsetNotAvailable
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("looking up offsets: %w", err)
	}
	return offsets, nil
}
