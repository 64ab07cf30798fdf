package franz

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kpipe/internal/kafka"
)

// MaxTransactionTimeout implements kafka.Admin.
func (a *Admin) MaxTransactionTimeout(ctx context.Context) (time.Duration, error) {
	const setting = "transaction.max.timeout.ms"
	var value string
	err := a.retry(ctx, func(ctx context.Context) error {
		cluster, err := a.metadata(ctx, []string{})
		if err != nil || len(cluster.Brokers) == 0 {
			return err
		}
		brokers, err := kadm.NewClient(a.client).DescribeBrokerConfigs(ctx, cluster.Brokers[0].NodeID)
		for _, broker := range brokers {
			err = errors.Join(err, broker.Err)
			for _, c := range broker.Configs {
				if c.Key == setting {
					value = c.MaybeValue()
				}
			}
		}
		return err
	})
	if err != nil {
		return 0, kafka.Right{Operation: "DescribeConfigs", Resource: "the cluster"}.Explain(err)
	}
	millis, err := strconv.ParseInt(value, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("the broker gives %q as its %s", value, setting)
	}
	return time.Duration(millis) * time.Millisecond, nil
}

// TransactionalIDExists implements kafka.Admin.
func (a *Admin) TransactionalIDExists(ctx context.Context, id string) (bool, error) {
	req := kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{id}}
	err := a.retry(ctx, func(ctx context.Context) error {
		resp, err := req.RequestWith(ctx, a.client)
		if err != nil || len(resp.TransactionStates) == 0 {
			return err
		}
		return kerr.ErrorForCode(resp.TransactionStates[0].ErrorCode)
	})
	if errors.Is(err, kerr.TransactionalIDNotFound) {
		return false, nil
	}
	return err == nil, kafka.Right{Operation: "Describe", Resource: "transactional id " + id}.Explain(err)
}

// LastCommitted implements kafka.Admin. It leaves a denial for the caller to explain, who needs more than Describe.
func (a *Admin) LastCommitted(ctx context.Context, group string, p kafka.Partition, final bool) (offset *kafka.GroupOffset, err error) {
	if final {
		ctx = kadm.RequireStable(ctx)
	}
	err = a.retry(ctx, func(ctx context.Context) error {
		all, err := kadm.NewClient(a.client).FetchOffsets(ctx, group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		o, found := all.Lookup(p.Topic, p.ID)
		if found && o.Err == nil && o.At >= 0 {
			offset = &kafka.GroupOffset{Offset: o.At, Metadata: o.Metadata}
		}
		return errors.Join(err, o.Err)
	})
	return offset, err
}
