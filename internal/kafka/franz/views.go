package franz

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kpipe/internal/kafka"
)

// stragglerTime is how long the other brokers get once one has answered. A dead broker stays listed for a while.
const stragglerTime = time.Second

// TopicViews implements kafka.Admin.
func (a *Admin) TopicViews(ctx context.Context, name string) (views []kafka.Topic, err error) {
	err = a.retry(ctx, func(ctx context.Context) error {
		cluster, err := a.metadata(ctx, []string{})
		if err == nil {
			views, err = a.askEach(ctx, cluster.Brokers, name)
		}
		return err
	})
	return views, kafka.TopicRight("Describe", name).Explain(err)
}

// askEach fails only if no broker tells.
func (a *Admin) askEach(ctx context.Context, brokers []kmsg.MetadataResponseBroker, name string) (views []kafka.Topic, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		view kafka.Topic
		err  error
	}
	answers := make(chan answer, len(brokers))
	for _, b := range brokers {
		go func() {
			view, err := a.askOne(ctx, b.NodeID, name)
			answers <- answer{view, err}
		}()
	}
	for range brokers {
		got := <-answers
		if got.err != nil {
			err = got.err
			continue
		}
		if len(views) == 0 {
			time.AfterFunc(stragglerTime, cancel)
		}
		views = append(views, got.view)
	}
	if len(views) == 0 {
		return nil, cmp.Or(err, kafka.ErrUnreachable)
	}
	return views, nil
}

func (a *Admin) askOne(ctx context.Context, broker int32, name string) (kafka.Topic, error) {
	resp, err := metadataRequest([]string{name}).RequestWith(ctx, a.client.Broker(int(broker)))
	if err != nil {
		return kafka.Topic{}, err
	}
	for _, t := range resp.Topics {
		if view, err := topicOf(t); !errors.Is(err, kafka.ErrNoTopic) {
			return view, err
		}
	}
	return kafka.Topic{Name: name}, nil
}

// AwaitTopic implements kafka.Admin. After the connect timeout it is content with one broker.
func (a *Admin) AwaitTopic(ctx context.Context, name string, partitions int32) (kafka.Topic, error) {
	byPartitions := func(x, y kafka.Topic) int { return cmp.Compare(x.Partitions, y.Partitions) }
	for start, tries := time.Now(), 0; ; tries++ {
		views, err := a.TopicViews(ctx, name)
		if err != nil {
			return kafka.Topic{}, err
		}
		least, most := slices.MinFunc(views, byPartitions), slices.MaxFunc(views, byPartitions)
		late := time.Since(start) > a.settings.ConnectTimeout
		switch {
		case least.Partitions >= partitions:
			return least, nil
		case late && most.Partitions >= partitions:
			return most, nil
		case late:
			return kafka.Topic{}, fmt.Errorf("topic %s: no broker lists its partition %d after %v", name, partitions-1, a.settings.ConnectTimeout)
		}
		select {
		case <-time.After(min(backoff(tries), 100*time.Millisecond)):
		case <-ctx.Done():
			return kafka.Topic{}, context.Cause(ctx)
		}
	}
}
