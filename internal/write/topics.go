package write

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"sync"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

// defaultMaxBytes is Kafka's default for max.message.bytes.
const defaultMaxBytes = 1048588

// A topic is what has been looked up about a destination.
type topic struct {
	kafka.Topic
	maxBytes   int
	retention  time.Duration // zero if age deletes nothing
	brokerTime bool          // message.timestamp.type is LogAppendTime

	// Only the sink touches these.
	turn      int32 // the partition of the next row without a key
	unflushed int
	warned    bool // of what becomes of kept timestamps
}

// topics looks each destination up once, for all workers.
type topics struct {
	env    *app.Env
	admin  kafka.Admin
	create int32 // the partitions of a missing topic; zero leaves it missing

	assumedBytes int // the max.message.bytes of a topic whose settings cannot be read

	mu    sync.Mutex
	known map[string]*topic
}

// find fails with an error that ends the run, unless the name can be no topic's.
func (ts *topics) find(name string) (*topic, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.known[name]; t != nil {
		return t, nil
	}
	if err := checkTopicName(name); err != nil {
		return nil, err
	}
	ctx := ts.env.Context
	found, err := ts.admin.Topics(ctx, name)
	if errors.Is(err, kafka.ErrNoTopic) {
		if ts.create == 0 {
			return nil, stream.Failed.Errorf("%w; --create-topic PARTITIONS would create it", err)
		}
		created, err := ts.admin.CreateTopic(ctx, name, ts.create)
		if err != nil {
			return nil, stream.Failed.Errorf("--create-topic: %w", err)
		}
		found = []kafka.Topic{created}
	} else if err != nil {
		return nil, stream.Failed.Wrap(err)
	}
	// Leave to write does not include leave to read the settings.
	config, err := ts.admin.TopicConfig(ctx, name)
	if err != nil {
		ts.env.Log.Info("assuming the default settings", "topic", name, "cause", err)
	}
	ts.known[name] = ts.newTopic(found[0], config)
	return ts.known[name], nil
}

func (ts *topics) newTopic(metadata kafka.Topic, config map[string]string) *topic {
	t := &topic{Topic: metadata, maxBytes: ts.assumedBytes, brokerTime: config["message.timestamp.type"] == "LogAppendTime"}
	if n, err := strconv.Atoi(config["max.message.bytes"]); err == nil {
		t.maxBytes = n
	}
	millis, _ := strconv.ParseInt(config["retention.ms"], 10, 64) // unknown is as good as unlimited
	if millis > 0 && millis < math.MaxInt64/int64(time.Millisecond) && config["cleanup.policy"] != "compact" {
		t.retention = time.Duration(millis) * time.Millisecond
	}
	return t
}

func checkTopicName(name string) error {
	if !kafka.IsTopicName(name) || name == "." || name == ".." {
		return fmt.Errorf("%.60q cannot be a topic's name, which is 1 to 249 letters, digits, dots, hyphens and underscores", name)
	}
	return nil
}

// checkPartition says if the topic lacks a partition.
func (t *topic) checkPartition(partition int64) error {
	if partition < 0 || partition >= int64(t.Partitions) {
		return fmt.Errorf("topic %s has no partition %d: its last is %d", t.Name, partition, t.Partitions-1)
	}
	return nil
}

// batchSize returns the size of a batch that holds only this record, which is what max.message.bytes limits.
func batchSize(r *stream.Record) int {
	const batchHeader, attributesAndDeltas = 61, 3
	n := attributesAndDeltas + sized(len(r.Key)) + sized(len(r.Value)) + varintSize(len(r.Headers))
	for _, h := range r.Headers {
		n += sized(len(h.Key)) + sized(len(h.Value))
	}
	return batchHeader + sized(n)
}

func sized(n int) int { return varintSize(n) + n }

func varintSize(n int) int { return (bits.Len(uint(n)<<1|1) + 6) / 7 }
