package kafka

import (
	"context"
	"strings"
	"time"
)

// A Topic is a topic's metadata.
type Topic struct {
	Name       string
	ID         string // differs once the topic is created anew; empty before Kafka 2.8
	Partitions int32
	Internal   bool
}

// IsTopicName reports whether a name has the length and the characters that Kafka allows a topic.
func IsTopicName(name string) bool {
	const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return name != "" && len(name) <= 249 && strings.Trim(name, legal) == ""
}

// A Catalog describes and creates topics, and looks up what else a writer must know. A denial names the missing right.
type Catalog interface {
	ClusterID(ctx context.Context) (string, error)
	// Topics returns the named topics, or all if none is named, by name. A missing one is ErrNoTopic.
	Topics(ctx context.Context, names ...string) ([]Topic, error)
	// TopicViews returns a topic as each broker that answers knows it, since they learn of a change
	// one by one. A broker that does not know the topic gives it no partitions.
	TopicViews(ctx context.Context, name string) ([]Topic, error)
	// AwaitTopic returns a topic once every broker that answers knows at least so many of its partitions.
	AwaitTopic(ctx context.Context, name string, partitions int32) (Topic, error)
	// CreateTopic returns the topic once every broker that answers knows it. One that exists already is no error.
	CreateTopic(ctx context.Context, name string, partitions int32) (Topic, error)
	// TopicConfig returns a topic's settings, such as max.message.bytes.
	TopicConfig(ctx context.Context, name string) (map[string]string, error)

	// MaxTransactionTimeout returns a broker's transaction.max.timeout.ms.
	MaxTransactionTimeout(ctx context.Context) (time.Duration, error)
	// TransactionalIDExists reports whether an id has been used and has not expired. It needs Kafka 3.0.
	TransactionalIDExists(ctx context.Context, id string) (bool, error)
	// LastCommitted returns a group's offset, or nil if it has none. If final, it waits for any
	// transaction that is about to change it.
	LastCommitted(ctx context.Context, group string, p Partition, final bool) (*GroupOffset, error)
}
