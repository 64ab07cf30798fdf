package franz

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kpipe/internal/kafka"
)

// The timestamps that ask for a log's ends.
const (
	latest   = -1
	earliest = -2
)

// Starts implements kafka.Admin.
func (a *Admin) Starts(ctx context.Context, partitions []kafka.Partition) (kafka.Offsets, error) {
	return offsetsOf(a.list(ctx, partitions, earliest, false))
}

// Ends implements kafka.Admin.
func (a *Admin) Ends(ctx context.Context, partitions []kafka.Partition, stable bool) (kafka.Offsets, error) {
	return offsetsOf(a.list(ctx, partitions, latest, stable))
}

// After implements kafka.Admin.
func (a *Admin) After(ctx context.Context, partitions []kafka.Partition, millis int64) (map[kafka.Partition]kafka.Stamp, error) {
	return a.list(ctx, partitions, max(millis, 0), false)
}

func offsetsOf(stamps map[kafka.Partition]kafka.Stamp, err error) (kafka.Offsets, error) {
	offsets := kafka.Offsets{}
	for p, stamp := range stamps {
		offsets[p] = stamp.Offset
	}
	return offsets, err
}

func (a *Admin) list(ctx context.Context, partitions []kafka.Partition, timestamp int64, stable bool) (map[kafka.Partition]kafka.Stamp, error) {
	stamps := map[kafka.Partition]kafka.Stamp{}
	if len(partitions) == 0 {
		return stamps, nil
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
					return fmt.Errorf("%s: %w", partition, err)
				}
				if p.Offset >= 0 {
					stamps[partition] = kafka.Stamp{Offset: p.Offset, Timestamp: p.Timestamp}
				}
			}
		}
		// An end that went missing must not pass for an empty partition.
		if timestamp < 0 && len(stamps) < len(partitions) {
			return kerr.OffsetNotAvailable
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("looking up offsets: %w", err)
	}
	return stamps, nil
}

// Committed implements kafka.Admin.
func (a *Admin) Committed(ctx context.Context, group string, partitions []kafka.Partition) (kafka.Offsets, error) {
	offsets := kafka.Offsets{}
	err := a.retry(ctx, func(ctx context.Context) error {
		all, err := kadm.NewClient(a.client).FetchOffsets(kadm.RequireStable(ctx), group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		for _, p := range partitions {
			if o, ok := all.Lookup(p.Topic, p.ID); ok && o.Err != nil {
				return fmt.Errorf("%s: %w", p, o.Err)
			} else if ok && o.At >= 0 {
				offsets[p] = o.At
			}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the offsets of group %s: %w", group, err)
	}
	return offsets, nil
}

// Commit implements kafka.Admin.
func (a *Admin) Commit(ctx context.Context, group string, offsets kafka.Offsets) error {
	var wanted kadm.Offsets
	for p, offset := range offsets {
		wanted.AddOffset(p.Topic, p.ID, offset, -1)
	}
	err := a.retry(ctx, func(ctx context.Context) error {
		resp, err := kadm.NewClient(a.client).CommitOffsets(ctx, group, wanted)
		return errors.Join(err, resp.Error())
	})
	if errors.Is(err, kafka.ErrRebalanced) {
		err = kafka.ErrGroupActive
	}
	if err != nil {
		return fmt.Errorf("committing to group %s: %w", group, err)
	}
	return nil
}

// GroupActive implements kafka.Admin.
func (a *Admin) GroupActive(ctx context.Context, group string) (active bool, err error) {
	err = a.retry(ctx, func(ctx context.Context) error {
		groups, err := kadm.NewClient(a.client).DescribeGroups(ctx, group)
		if active = len(groups[group].Members) > 0; errors.Is(groups[group].Err, kerr.GroupIDNotFound) {
			return nil
		}
		return errors.Join(err, groups[group].Err)
	})
	if err != nil {
		return false, fmt.Errorf("describing group %s: %w", group, err)
	}
	return active, nil
}
