//go:build cgo

package confluent

import (
	"errors"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/kafka"
	"kpipe/internal/kafka/config"
	"kpipe/internal/stream"
)

// A poll returns about this much at most.
const (
	pollRecords = 1024
	pollBytes   = 1 << 20
)

type consumer struct {
	handle   *ck.Consumer
	settings *config.Settings
	assigned map[kafka.Partition]bool

	fetches []kafka.Fetch
	records []stream.Record
	headers []stream.Header
}

func (d driver) newConsumer(tuning, fixed ck.ConfigMap) (*ck.Consumer, error) {
	fixed["enable.auto.commit"], fixed["enable.auto.offset.store"] = false, false
	conf, err := d.configure(config.Consumer, tuning, fixed)
	if err != nil {
		return nil, err
	}
	handle, err := ck.NewConsumer(conf)
	if err != nil {
		return nil, err
	}
	go d.forwardLog(handle.Logs())
	authenticate(d.settings, handle)
	return handle, nil
}

func (d driver) Consume(starts kafka.Offsets) (kafka.Consumer, error) {
	level := "read_committed"
	if d.settings.ReadUncommitted {
		level = "read_uncommitted"
	}
	handle, err := d.newConsumer(ck.ConfigMap{
		"fetch.wait.max.ms": 250, "fetch.max.bytes": 4 << 20, "fetch.error.backoff.ms": 100,
		"queued.min.messages": 20_000, "queued.max.messages.kbytes": 16 << 10,
		"fetch.queue.backoff.ms": 2, // the default of a second leaves a full queue to run dry
		"check.crcs":             true,
	}, ck.ConfigMap{
		"group.id":          "kpipe", // the binding insists on one; it is never joined or committed to
		"auto.offset.reset": "error", "enable.partition.eof": true, "isolation.level": level,
	})
	if err != nil {
		return nil, err
	}
	c := &consumer{handle: handle, settings: d.settings, assigned: map[kafka.Partition]bool{}}
	if err := c.Seek(starts); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *consumer) Poll(wait time.Duration) ([]kafka.Fetch, error) {
	clear(c.records)
	clear(c.headers)
	c.fetches, c.records, c.headers = c.fetches[:0], c.records[:0], c.headers[:0]
	for size, millis := 0, int(wait.Milliseconds()); len(c.records) < pollRecords && size < pollBytes; millis = 0 {
		switch e := c.handle.Poll(millis).(type) {
		case nil:
			return c.fetches, nil
		case *ck.Message:
			if err := e.TopicPartition.Error; err != nil {
				return c.fetches, classify(err)
			}
			c.add(e)
			size += len(e.Key) + len(e.Value)
		case ck.PartitionEOF:
			c.fetchOf(partitionOf(ck.TopicPartition(e))).Next = int64(e.Offset)
		case ck.OAuthBearerTokenRefresh:
			authenticate(c.settings, c.handle)
		case ck.Error:
			// The binding looks for the coordinator of the unused group, which a login may not be allowed to.
			if lasting(e) && e.Code() != ck.ErrGroupAuthorizationFailed {
				return c.fetches, classify(e)
			}
		}
	}
	return c.fetches, nil
}

// fetchOf returns the last fetch, or a new one if that is another partition's.
func (c *consumer) fetchOf(p kafka.Partition) *kafka.Fetch {
	if n := len(c.fetches); n == 0 || c.fetches[n-1].Partition != p {
		c.fetches = append(c.fetches, kafka.Fetch{Partition: p})
	}
	return &c.fetches[len(c.fetches)-1]
}

func (c *consumer) add(m *ck.Message) {
	f := c.fetchOf(partitionOf(m.TopicPartition))
	first := len(c.headers)
	for _, h := range m.Headers {
		c.headers = append(c.headers, stream.Header{Key: []byte(h.Key), Value: h.Value})
	}
	timestamp := int64(stream.NoTimestamp)
	if m.TimestampType != ck.TimestampNotAvailable {
		timestamp = m.Timestamp.UnixMilli()
	}
	c.records = append(c.records, stream.Record{
		Topic: f.Partition.Topic, Partition: f.Partition.ID, Offset: int64(m.TopicPartition.Offset), Timestamp: timestamp,
		Key: m.Key, Headers: c.headers[first:], Value: m.Value,
	})
	f.Records, f.Next = c.records[len(c.records)-len(f.Records)-1:], int64(m.TopicPartition.Offset)+1
}

func (c *consumer) Seek(starts kafka.Offsets) error {
	err := c.Stop(starts.Partitions())
	for p := range starts {
		c.assigned[p] = true
	}
	return errors.Join(err, c.handle.IncrementalAssign(topicPartitions(starts)))
}

func (c *consumer) Stop(partitions []kafka.Partition) error {
	assigned := kafka.Offsets{}
	for _, p := range partitions {
		if c.assigned[p] {
			assigned[p] = 0
			delete(c.assigned, p)
		}
	}
	if len(assigned) == 0 {
		return nil
	}
	return c.handle.IncrementalUnassign(topicPartitions(assigned))
}

// Close does not wait: librdkafka takes its time, and a consumer has nothing to save.
func (c *consumer) Close() {
	go func() { _ = c.handle.Close() }()
}
