package franz

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kpipe/internal/kafka"
)

// The timestamps that ask for a log's ends, and for its record with the highest timestamp.
const (
	latest       = -1
	earliest     = -2
	maxTimestamp = -3

	maxTimestampVersion = 7 // of ListOffsets, since Kafka 3.0
)

// Starts implements kafka.Admin.
func (a *Admin) Starts(ctx context.Context, partitions []kafka.Partition) (kafka.Offsets, error) {
	return a.offsets(ctx, partitions, earliest, false)
}

// Ends implements kafka.Admin.
func (a *Admin) Ends(ctx context.Context, partitions []kafka.Partition, stable bool) (kafka.Offsets, error) {
	return a.offsets(ctx, partitions, latest, stable)
}

// After implements kafka.Admin.
//
// Apache Kafka looks only in the first segment that has a timestamp so late. If DeleteRecords has
// removed that record, it answers that there is none, whatever the later segments hold.
func (a *Admin) After(ctx context.Context, partitions []kafka.Partition, millis int64) (kafka.Offsets, error) {
	found, err := a.offsets(ctx, partitions, millis, false)
	if err != nil {
		return nil, err
	}
	missing := slices.DeleteFunc(slices.Clone(partitions), func(p kafka.Partition) bool { _, ok := found[p]; return ok })
	newest, err := a.list(ctx, missing, maxTimestamp, false)
	if err != nil && !errors.Is(err, kerr.UnsupportedVersion) {
		return nil, err
	}
	doubted := slices.DeleteFunc(missing, func(p kafka.Partition) bool { stamp, ok := newest[p]; return !ok || stamp.Timestamp < millis })
	for _, p := range doubted {
		found[p] = 0
	}
	again, err := a.offsets(ctx, doubted, millis, false) // the record may have come since the first lookup
	maps.Copy(found, again)
	return found, err
}

func (a *Admin) offsets(ctx context.Context, partitions []kafka.Partition, timestamp int64, stable bool) (kafka.Offsets, error) {
	answers, err := a.list(ctx, partitions, timestamp, stable)
	offsets := kafka.Offsets{}
	for p, answer := range answers {
		offsets[p] = answer.Offset
	}
	return offsets, err
}

// A listing holds the answers that name an offset.
type listing map[kafka.Partition]kmsg.ListOffsetsResponseTopicPartition

func (a *Admin) list(ctx context.Context, partitions []kafka.Partition, timestamp int64, stable bool) (listing, error) {
	answers := listing{}
	if len(partitions) == 0 {
		return answers, nil
	}
	req := listRequest(partitions, timestamp, stable)
	err := a.retry(ctx, func(ctx context.Context) error {
		resp, err := req.RequestWith(ctx, a.client)
		if err != nil {
			return err
		}
		if timestamp == maxTimestamp && resp.Version < maxTimestampVersion {
			return kerr.UnsupportedVersion
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				partition := kafka.Partition{Topic: t.Topic, ID: p.Partition}
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return readError(partition, err)
				}
				if p.Offset >= 0 {
					answers[partition] = p
				}
			}
		}
		// An end that went missing must not pass for an empty partition.
		if (timestamp == latest || timestamp == earliest) && len(answers) < len(partitions) {
			return kerr.OffsetNotAvailable
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("looking up offsets: %w", err)
	}
	return answers, nil
}

func listRequest(partitions []kafka.Partition, timestamp int64, stable bool) *kmsg.ListOffsetsRequest {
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
	return req
}
