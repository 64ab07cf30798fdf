//go:build cgo

package confluent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/kafka"
	"kpipe/internal/kafka/config"
)

// patience is how long a call waits for an event before it looks at its context again.
const patience = 5 * time.Millisecond

type producer struct {
	kafka.Tally
	driver
	handle handle
	pack   pack

	unanswered atomic.Int64 // messages queued that have no delivery report yet
	serving    sync.Mutex   // keeps events in order
	closed     chan struct{}
}

func (d driver) Produce(o kafka.ProducerOptions) (kafka.Producer, error) {
	s := d.settings
	fixed := ck.ConfigMap{
		"acks": s.Acks, "enable.idempotence": s.Idempotent, "message.timeout.ms": int(s.DeliveryTimeout.Milliseconds()),
		"message.max.bytes": max(o.MaxBatchBytes, 1000), "allow.auto.create.topics": false,
		"queue.buffering.max.kbytes": o.QueueBytes(s.QueueBytes()) >> 10,
		"log.queue":                  true, // or librdkafka would write to stderr by itself
	}
	if s.Compression != "" {
		fixed["compression.type"] = s.Compression
	}
	if !s.Idempotent {
		fixed["max.in.flight"] = 1 // or a retry could reorder
	}
	if o.TransactionalID != "" {
		fixed["transactional.id"], fixed["transaction.timeout.ms"] = o.TransactionalID, int(o.TransactionTimeout.Milliseconds())
		fixed["message.timeout.ms"] = int(min(s.DeliveryTimeout, o.TransactionTimeout).Milliseconds())
	}
	conf, err := d.configure(config.Producer, ck.ConfigMap{"queue.buffering.max.messages": kafka.QueueRecords, "retry.backoff.ms": 20}, fixed)
	if err != nil {
		return nil, err
	}
	p := &producer{driver: d, closed: make(chan struct{})}
	if p.handle, err = newHandle(conf); err != nil {
		return nil, err
	}
	p.serve(0) // a login that needs a token has asked for it
	go p.attend()
	if o.TransactionalID != "" {
		if err := p.fence(); err != nil {
			p.Close()
			return nil, fmt.Errorf("starting transactions: %w", err)
		}
	} else if s.Idempotent {
		p.handle.reachBroker()
	}
	return p, nil
}

func (driver) Check(m *kafka.Message) error {
	if m.Timestamp == 0 {
		return errors.New("librdkafka would replace timestamp 0 by the current time; --client go can write it")
	}
	return m.CheckTimestamp()
}

func (p *producer) Send(_ context.Context, messages []kafka.Message) error {
	for len(messages) > 0 {
		n := 1
		for n < len(messages) && messages[n].Topic == messages[0].Topic {
			n++
		}
		p.queue(messages[:n])
		messages = messages[n:]
	}
	return p.Err()
}

// queue takes messages of one topic. It waits on a full queue for the delivery timeout at most, by
// when what is queued has failed.
func (p *producer) queue(messages []kafka.Message) {
	p.pack.fill(messages)
	for p.serve(0); p.Err() == nil; p.serve(patience) {
		queued, err := p.pack.produce(p.handle)
		p.unanswered.Add(int64(queued))
		if err == nil {
			return
		}
		if m := &messages[p.pack.next()]; !errors.Is(err, errQueueFull) {
			p.Fail(&kafka.DeliveryError{Partition: kafka.Partition{Topic: m.Topic, ID: m.Partition}, Line: m.Line, Err: classify(err)})
		}
	}
}

// Flush counts delivery reports. librdkafka's own count includes events that are no message.
func (p *producer) Flush(ctx context.Context) error {
	for ; p.unanswered.Load() > 0; p.serve(patience) {
		if p.Err() != nil {
			p.handle.purge()
		}
		if ctx.Err() != nil {
			p.Fail(fmt.Errorf("%d records may not have been written: %w", p.unanswered.Load(), context.Cause(ctx)))
			break
		}
	}
	return p.Err()
}

// Close does not wait: librdkafka takes its time, and all that matters has been flushed.
func (p *producer) Close() { close(p.closed) }
