// Package franz is the Kafka client written in Go, franz-go. It also does the lookups for the
// other client, so that first contact with a cluster, and its diagnosis, exist once.
package franz

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"kpipe/internal/kafka"
	"kpipe/internal/kafka/config"
)

type driver struct{ settings *config.Settings }

// NewDriver returns the driver for --client go.
func NewDriver(s *config.Settings) kafka.Driver { return driver{s} }

// newClient lets the user's settings override the tuning, but not what correctness rests on.
func newClient(s *config.Settings, role config.Role, tuning []kgo.Opt, fixed ...kgo.Opt) (*kgo.Client, error) {
	common := []kgo.Opt{kgo.DisableClientMetrics(), kgo.MetadataMinAge(100 * time.Millisecond), kgo.RetryBackoffFn(backoff)}
	if role != config.Admin { // first contact has shown that a closed connection is no mistake in the settings
		common = append(common, kgo.AlwaysRetryEOF())
	}
	return kgo.NewClient(slices.Concat(common, tuning, options(s, role), fixed)...)
}

func backoff(tries int) time.Duration { return min(10*time.Millisecond<<min(tries, 7), time.Second) }

func isolation(s *config.Settings) kgo.IsolationLevel {
	if s.ReadUncommitted {
		return kgo.ReadUncommitted()
	}
	return kgo.ReadCommitted()
}

func classify(err error) error {
	if protocol, ok := errors.AsType[*kerr.Error](err); ok {
		return kafka.Classify(int(protocol.Code), err)
	}
	return err
}

// retry repeats try, for at most patience, while it fails in a way that can pass.
func retry(ctx context.Context, patience time.Duration, try func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cause := errors.New("no answer")
	for tries := 0; ; tries++ {
		err := try(limited)
		if err == nil || limited.Err() == nil && !transient(err) {
			return classify(err)
		}
		if limited.Err() == nil {
			cause = err
		}
		select {
		case <-time.After(backoff(tries)):
		case <-limited.Done():
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return fmt.Errorf("%w as they should within %v: %w", kafka.ErrUnreachable, patience, classify(cause))
		}
	}
}

func transient(err error) bool {
	return unreachable(err) || kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions)
}

func unreachable(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, io.EOF) || kgo.IsRetryableBrokerErr(err)
}

// byTopic groups partitions as requests want them.
func byTopic(partitions []kafka.Partition) map[string][]int32 {
	topics := map[string][]int32{}
	for _, p := range partitions {
		topics[p.Topic] = append(topics[p.Topic], p.ID)
	}
	return topics
}

// nest turns offsets into the nested maps that kgo takes.
func nest[T any](offsets kafka.Offsets, convert func(int64) T) map[string]map[int32]T {
	topics := map[string]map[int32]T{}
	for p, offset := range offsets {
		if topics[p.Topic] == nil {
			topics[p.Topic] = map[int32]T{}
		}
		topics[p.Topic][p.ID] = convert(offset)
	}
	return topics
}

func epochOffset(offset int64) kgo.EpochOffset { return kgo.EpochOffset{Epoch: -1, Offset: offset} }
