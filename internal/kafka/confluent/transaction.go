//go:build cgo

package confluent

import (
	"context"
	"errors"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/kafka"
)

// retry repeats a transactional call for as long as librdkafka says it may be, within the delivery timeout.
func (p *producer) retry(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, p.settings.DeliveryTimeout)
	defer cancel()
	for {
		err := call(ctx)
		if e, ok := errors.AsType[ck.Error](err); !ok || !e.IsRetriable() || p.await(ctx) != nil {
			return classify(err)
		}
	}
}

func (p *producer) Begin() error { return classify(p.handle.BeginTransaction()) }

func (p *producer) AddOffsets(ctx context.Context, group string, offsets kafka.Offsets) error {
	// Despite its name, this is how the binding commits for a group that it is no member of.
	outsider, err := ck.NewTestConsumerGroupMetadata(group)
	if err != nil {
		return err
	}
	return p.retry(ctx, func(ctx context.Context) error {
		return p.handle.SendOffsetsToTransaction(ctx, topicPartitions(offsets), outsider)
	})
}

func (p *producer) Commit(ctx context.Context) error { return p.retry(ctx, p.handle.CommitTransaction) }

func (p *producer) Abort(ctx context.Context) error { return p.retry(ctx, p.handle.AbortTransaction) }
