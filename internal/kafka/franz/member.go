package franz

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kpipe/internal/kafka"
	"kpipe/internal/kafka/config"
)

type member struct {
	client *kgo.Client
	group  string
}

func (d driver) Join(m kafka.Membership) (kafka.Member, error) {
	revoked := func(_ context.Context, client *kgo.Client, _ map[string][]int32) { m.Revoked(member{client, m.Group}) }
	client, err := newClient(d.settings, config.Consumer, []kgo.Opt{kgo.HeartbeatInterval(kafka.Heartbeat)},
		kgo.ConsumerGroup(m.Group), kgo.ConsumeTopics(m.Topics...), kgo.DisableAutoCommit(),
		kgo.Balancers(kgo.RoundRobinBalancer(), kgo.RangeBalancer()), kgo.MetadataMaxAge(m.Refresh),
		kgo.OnPartitionsRevoked(revoked), kgo.OnPartitionsLost(revoked),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
			var partitions []kafka.Partition
			for topic, ids := range assigned {
				for _, id := range ids {
					partitions = append(partitions, kafka.Partition{Topic: topic, ID: id})
				}
			}
			m.Assigned(partitions)
		}),
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return map[string]map[int32]kgo.Offset{}, nil // so that nothing is fetched
		}))
	if err != nil {
		return nil, err
	}
	go func() { // the group's errors come as fetches
		for {
			fetches := client.PollFetches(context.Background())
			if fetches.IsClientClosed() {
				return
			}
			fetches.EachError(func(_ string, _ int32, err error) {
				if _, refused := errors.AsType[*kerr.Error](err); refused && !transient(err) && !errors.Is(classify(err), kafka.ErrRebalanced) {
					m.Failed(fmt.Errorf("group %s: %w", m.Group, groupDenial(m.Group, classify(err))))
				}
			})
		}
	}()
	return member{client, m.Group}, nil
}

func (m member) Subscribe(topics []string) error {
	m.client.AddConsumeTopics(topics...)
	return nil
}

func (m member) Commit(ctx context.Context, offsets kafka.Offsets) (failure error) {
	m.client.CommitOffsetsSync(ctx, nest(offsets, epochOffset), func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse, err error) {
		if err != nil {
			failure = err
			return
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if p.ErrorCode != 0 {
					failure = kerr.ErrorForCode(p.ErrorCode)
				}
			}
		}
	})
	return groupDenial(m.group, classify(failure))
}

func (m member) Close() { m.client.Close() }
