package franz

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"kpipe/internal/kafka"
)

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
		return nil, fmt.Errorf("reading the offsets of group %s: %w", group, kafka.GroupRight("Describe", group).Explain(err))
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
		return fmt.Errorf("committing to group %s: %w", group, groupDenial(group, err))
	}
	return nil
}

// groupDenial names the right that a member or a commit lacks.
func groupDenial(group string, err error) error {
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return kafka.ReadGroupTopics.Explain(err)
	}
	return kafka.GroupRight("Read", group).Explain(err)
}

// GroupActive implements kafka.Admin.
func (a *Admin) GroupActive(ctx context.Context, group string) (active bool, err error) {
	err = a.retry(ctx, func(ctx context.Context) error {
		groups, err := kadm.NewClient(a.client).DescribeGroups(ctx, group)
		classic := groups[group]
		if errors.Is(classic.Err, kerr.GroupIDNotFound) || err == nil && classic.State == "Dead" {
			active, err = a.newGroupActive(ctx, group)
			return err
		}
		active = len(classic.Members) > 0
		return errors.Join(err, classic.Err)
	})
	if err != nil {
		return false, fmt.Errorf("describing group %s: %w", group, kafka.GroupRight("Describe", group).Explain(err))
	}
	return active, nil
}

// newGroupActive covers the groups of Kafka 4's consumer protocol, which DescribeGroups reports as missing.
func (a *Admin) newGroupActive(ctx context.Context, group string) (bool, error) {
	versions, err := VersionsRequest().RequestWith(ctx, a.client)
	if err != nil || !kversion.FromApiVersionsResponse(versions).HasKey(kmsg.ConsumerGroupDescribe.Int16()) {
		return false, err
	}
	resp, err := (&kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}}).RequestWith(ctx, a.client)
	if err != nil || len(resp.Groups) == 0 {
		return false, err
	}
	switch err := kerr.ErrorForCode(resp.Groups[0].ErrorCode); {
	case errors.Is(err, kerr.GroupIDNotFound), errors.Is(err, kerr.UnsupportedVersion): // the latter if the protocol is turned off
		return false, nil
	case errors.Is(err, kerr.TopicAuthorizationFailed): // its members read topics that this login may not describe
		return true, nil
	default:
		return len(resp.Groups[0].Members) > 0, err
	}
}
