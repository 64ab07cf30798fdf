package kafka

import (
	"context"
	"strings"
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

// A Catalog describes and creates topics.
type Catalog interface {
	ClusterID(ctx context.Context) (string, error)
	// Topics returns the named topics, or all if none is named, by name. A missing one is ErrNoTopic.
	Topics(ctx context.Context, names ...string) ([]Topic, error)
	// CreateTopic returns the topic once a broker lists it, which others may do later. One that exists already is no error.
	CreateTopic(ctx context.Context, name string, partitions int32) (Topic, error)
	// TopicConfig returns a topic's settings, such as max.message.bytes.
	TopicConfig(ctx context.Context, name string) (map[string]string, error)
}
