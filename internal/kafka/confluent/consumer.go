//go:build cgo

package confluent

// #include "poll.h"
import "C"

import (
	"fmt"
	"maps"
	"slices"
	"time"
	"unsafe"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/kafka"
	"kpipe/internal/kafka/config"
)

// A consumer uses librdkafka's simple interface. The other one needs a group.id and looks for that
// group's coordinator, which a broker's authorizer logs as a denial.
type consumer struct {
	handle  handle
	poller  *poller
	topics  map[string]unsafe.Pointer
	started map[kafka.Partition]bool
}

func (d driver) Consume(starts kafka.Offsets, fetchBytes int) (kafka.Consumer, error) {
	level := "read_committed"
	if d.settings.ReadUncommitted {
		level = "read_uncommitted"
	}
	conf, err := d.configure(config.Consumer, ck.ConfigMap{
		"fetch.wait.max.ms": 250, "fetch.error.backoff.ms": 100,
		"fetch.max.bytes": fetchBytes, "message.max.bytes": 1000, // it refuses a fetch smaller than that, even in a consumer
		"queued.min.messages": 20_000, "queued.max.messages.kbytes": 16 << 10,
		"fetch.queue.backoff.ms": 2, // the default of a second leaves a full queue to run dry
		"check.crcs":             true,
	}, ck.ConfigMap{
		"auto.offset.reset": "error", "enable.partition.eof": true, "isolation.level": level,
		"enable.auto.commit": false, "enable.auto.offset.store": false,
		"log.queue": true, // or librdkafka would write to stderr by itself
	})
	if err != nil {
		return nil, err
	}
	h, err := newHandle(C.TYPE_CONSUMER, conf)
	if err != nil {
		return nil, err
	}
	authenticate(d.settings, h)
	c := &consumer{handle: h, poller: newPoller(d, h), topics: map[string]unsafe.Pointer{}, started: map[kafka.Partition]bool{}}
	if err := c.Seek(starts); err != nil {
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

// Close does not wait: librdkafka takes its time, and a consumer has nothing to save.
func (c *consumer) Close() {
	c.poller.free()
	go func() {
		_ = c.Stop(slices.Collect(maps.Keys(c.started))) // it fails only for a partition that was never started
		for _, topic := range c.topics {
			C.rd_kafka_topic_destroy(topic)
		}
		c.handle.destroy()
	}()
}
