//go:build cgo

package confluent

import (
	"errors"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/kafka"
	"kpipe/internal/kafka/config"
)

type consumer struct {
	handle   *ck.Consumer
	settings *config.Settings
	assigned map[kafka.Partition]bool
	poller   *poller
}

func (d driver) newConsumer(tuning, fixed ck.ConfigMap) (*ck.Consumer, error) {
	fixed["enable.auto.commit"], fixed["enable.auto.offset.store"] = false, false
	fixed["go.logs.channel.enable"] = true // or librdkafka would write to stderr by itself
	conf, err := d.configure(config.Consumer, tuning, fixed)
	if err != nil {
		return nil, err
	}
	handle, err := ck.NewConsumer(&conf)
	if err != nil {
		return nil, err
	}
	go func() { // until the consumer is closed
		for e := range handle.Logs() {
			d.log(e.Level, e.Tag, e.Message)
		}
	}()
	authenticate(d.settings, handle)
	return handle, nil
}

func (d driver) Consume(starts kafka.Offsets, fetchBytes int) (kafka.Consumer, error) {
	level := "read_committed"
	if d.settings.ReadUncommitted {
		level = "read_uncommitted"
	}
	handle, err := d.newConsumer(ck.ConfigMap{
		"fetch.wait.max.ms": 250, "fetch.error.backoff.ms": 100,
		"fetch.max.bytes": fetchBytes, "message.max.bytes": 1000, // it refuses a fetch smaller than that, even in a consumer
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
	c := &consumer{handle: handle, settings: d.settings, assigned: map[kafka.Partition]bool{}, poller: newPoller(handle)}
	if err := c.Seek(starts); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *consumer) Poll(wait time.Duration) ([]kafka.Fetch, error) {
	fetches, tokenWanted, e := c.poller.poll(wait)
	if tokenWanted {
		authenticate(c.settings, c.handle)
	}
	// librdkafka looks for the coordinator of the unused group, which a login may not be allowed to.
	if e != nil && lasting(*e) && e.Code() != ck.ErrGroupAuthorizationFailed {
		return fetches, classify(*e)
	}
	return fetches, nil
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
	c.poller.free()
	go func() { _ = c.handle.Close() }()
}
