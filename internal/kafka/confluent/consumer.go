//go:build cgo

package confluent

// #include "poll.h"
import "C"

import (
	"fmt"
	"maps"
	"slices"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/kafka"
	"kpipe/internal/kafka/config"
)

// A consumer uses librdkafka's simple interface. The high-level one needs a group.id and looks for that
// group's coordinator, which a broker's authorizer logs as a denial.
type consumer struct {
	handle  handle
	poller  poller
	topics  map[string]*C.rd_kafka_topic_t
	started map[kafka.Partition]bool
}

func (d driver) Consume(starts kafka.Offsets, fetchBytes int) (kafka.Consumer, error) {
	return d.consume(starts, fetchBytes, nameSizeOffset)
}

func (d driver) consume(starts kafka.Offsets, fetchBytes int, nameSizeOffset uintptr) (kafka.Consumer, error) {
	level := "read_committed"
	if d.settings.ReadUncommitted {
		level = "read_uncommitted"
	}
	h, err := d.newHandle(config.Consumer, ck.ConfigMap{
		"fetch.wait.max.ms": 250, "fetch.error.backoff.ms": 100,
		"fetch.max.bytes": fetchBytes, "message.max.bytes": 1000, // it refuses a fetch smaller than that, even in a consumer
		"queued.min.messages": 20_000, "queued.max.messages.kbytes": 16 << 10,
		"fetch.queue.backoff.ms": 2, // the default of a second leaves a full queue to run dry
		"check.crcs":             true,
	}, ck.ConfigMap{
		"auto.offset.reset": "error", "enable.partition.eof": true, "isolation.level": level,
		"enable.auto.commit": false, "enable.auto.offset.store": false,
	})
	if err != nil {
		return nil, err
	}
	authenticate(d.settings, h)
	c := &consumer{handle: h, topics: map[string]*C.rd_kafka_topic_t{}, started: map[kafka.Partition]bool{}}
	c.poller = poller{handle: h, state: (*C.kp_poll)(C.calloc(1, C.sizeof_kp_poll))}
	err = c.poller.checkHeaders(nameSizeOffset)
	if err == nil {
		err = c.Seek(starts)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *consumer) Poll(wait time.Duration) ([]kafka.Fetch, error) { return c.poller.poll(wait) }

func (c *consumer) Seek(starts kafka.Offsets) error {
	if err := c.Stop(starts.Partitions()); err != nil {
		return err
	}
	for p, offset := range starts {
		topic := c.topics[p.Topic]
		if topic == nil {
			topic = C.rd_kafka_topic_new(c.handle.client, cString(p.Topic), nil)
		}
		if topic == nil {
			return fmt.Errorf("librdkafka refuses the topic name %q", p.Topic)
		}
		c.topics[p.Topic] = topic
		if code := C.kp_start(topic, C.int32_t(p.ID), C.int64_t(offset), c.handle.queue); code != 0 {
			return fmt.Errorf("%s: %w", p, errorOf(code))
		}
		c.started[p] = true
	}
	return nil
}

func (c *consumer) Stop(partitions []kafka.Partition) error {
	for _, p := range partitions {
		if !c.started[p] {
			continue
		}
		delete(c.started, p)
		if code := C.kp_stop(c.topics[p.Topic], C.int32_t(p.ID)); code != 0 {
			return fmt.Errorf("%s: %w", p, errorOf(code))
		}
	}
	return nil
}

// Close does not wait: librdkafka is slow to close, and a consumer has nothing to save.
func (c *consumer) Close() {
	C.kp_poll_free(c.poller.state) // first, since librdkafka waits for its records to be released
	go func() {
		_ = c.Stop(slices.Collect(maps.Keys(c.started))) // it fails only for a partition that was never started
		for _, topic := range c.topics {
			C.rd_kafka_topic_destroy(topic)
		}
		c.handle.destroy()
	}()
}
