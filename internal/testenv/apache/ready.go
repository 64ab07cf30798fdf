package apache

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *Cluster) client(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(strings.Split(c.Brokers(), ",")...), kgo.MetadataMinAge(10*time.Millisecond))...)
}

// AwaitReady waits until every node serves, every replica is in sync, and groups and transactions work.
func (c *Cluster) AwaitReady(ctx context.Context) error {
	return poll(ctx, c.Nodes, func(ctx context.Context) error {
		client, err := c.client(kgo.TransactionalID("readiness"), kgo.TransactionTimeout(time.Second))
		if err != nil {
			return err
		}
		defer client.Close()
		for _, seed := range client.SeedBrokers() {
			if err := checkReplicas(ctx, seed, len(c.Nodes)); err != nil {
				return err
			}
		}
		// The first use of each creates its internal topic.
		_, err = kadm.NewClient(client).FetchOffsets(ctx, "readiness")
		if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return err
		}
		_, _, err = client.ProducerID(ctx)
		return err
	})
}

// Restore brings back every node, and waits until the cluster is ready and every group's coordinator takes commits.
// After a kill of all nodes one has been seen to stay unavailable, so then the nodes are started once more.
func (c *Cluster) Restore(ctx context.Context) (err error) {
	for range 3 {
		for _, node := range c.Nodes {
			node.Continue()
			if err := node.Start(); err != nil {
				return err
			}
		}
		if err := c.AwaitReady(ctx); err != nil {
			return err
		}
		limited, cancel := context.WithTimeout(ctx, 20*time.Second)
		err = poll(limited, c.Nodes, c.checkCoordinators)
		cancel()
		if err == nil {
			break
		}
		for _, node := range c.Nodes {
			node.Kill()
		}
	}
	return err
}

// checkCoordinators commits for a group in each of the three partitions of the offsets topic.
func (c *Cluster) checkCoordinators(ctx context.Context) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	defer client.Close()
	var offsets kadm.Offsets
	offsets.AddOffset("__consumer_offsets", 0, 0, -1)
	for i := range 3 {
		if err := kadm.NewClient(client).CommitAllOffsets(ctx, fmt.Sprint("__readiness-", i), offsets); err != nil {
			return err
		}
	}
	return nil
}

// AwaitFailover waits until the nodes that run have given up the others, and lead every partition.
func (c *Cluster) AwaitFailover(ctx context.Context) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	defer client.Close()
	var live []*kgo.Broker
	for i, node := range c.Nodes {
		if node.Running() && !node.Paused() {
			live = append(live, client.SeedBrokers()[i])
		}
	}
	return poll(ctx, nil, func(ctx context.Context) error {
		for _, broker := range live {
			if err := checkReplicas(ctx, broker, len(live)); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkReplicas passes if a broker knows of that many nodes, and every replica on them is in sync.
func checkReplicas(ctx context.Context, broker *kgo.Broker, nodes int) error {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	if len(metadata.Brokers) != nodes {
		return fmt.Errorf("%d nodes serve, not %d", len(metadata.Brokers), nodes)
	}
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			if p.Leader < 0 || len(p.ISR) != min(len(p.Replicas), nodes) {
				return fmt.Errorf("topic %s partition %d has %v in sync", *topic.Topic, p.Partition, p.ISR)
			}
		}
	}
	return nil
}

// poll repeats a check until it passes. It gives up at once if a needed node has ended.
func poll(ctx context.Context, needed []*Node, check func(context.Context) error) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := check(attempt)
		cancel()
		if err == nil {
			return nil
		}
		for _, node := range needed {
			if node.process != nil && !node.Running() {
				log, _ := node.Log() // an empty one tells as much
				return fmt.Errorf("node %d is not running; its log ends:\n%s", node.ID, log[max(0, len(log)-4000):])
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for Apache Kafka: %w", err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
