//go:build cgo

package confluent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/kafka"
	"kpipe/internal/kafka/config"
)

type producer struct {
	kafka.Tally
	handle   *ck.Producer
	settings *config.Settings
	packer   packer

	mu sync.Mutex
	// waiting holds the input line of each message that has no delivery report yet. A partition's
	// reports come in order, and this costs far less than a value attached to each message.
	waiting map[string][][]int64 // by topic and partition
	queued  int
	changed chan struct{} // has a value if reports came since it was last read
}

func (d driver) Produce(o kafka.ProducerOptions) (kafka.Producer, error) {
	s := d.settings
	fixed := ck.ConfigMap{
		"acks": s.Acks, "enable.idempotence": s.Idempotent, "message.timeout.ms": int(s.DeliveryTimeout.Milliseconds()),
		"message.max.bytes": max(o.MaxBatchBytes, 1000), "allow.auto.create.topics": false,
		"queue.buffering.max.kbytes": o.QueueBytes(s.QueueBytes()) >> 10,
		"go.delivery.report.fields":  "none", "go.events.channel.size": 4096, "go.produce.channel.size": 0,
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
	handle, err := ck.NewProducer(conf)
	if err != nil {
		return nil, err
	}
	p := &producer{handle: handle, settings: s, packer: packer{client: native(handle, "rk")}, waiting: map[string][][]int64{}, changed: make(chan struct{}, 1)}
	go d.forwardLog(handle.Logs())
	authenticate(s, handle)
	go p.readEvents()
	if s.Idempotent && o.TransactionalID == "" {
		p.reachBroker()
	}
	if o.TransactionalID != "" {
		if err := p.retry(context.Background(), handle.InitTransactions); err != nil {
			p.Close()
			return nil, fmt.Errorf("starting transactions: %w", err)
		}
	}
	return p, nil
}

// reachBroker saves half a second. librdkafka drops its bootstrap connection at the first answer,
// finds no broker to ask for a producer id, and sleeps that long unless more metadata comes.
func (p *producer) reachBroker() {
	for range 2 {
		_, _ = p.handle.GetMetadata(nil, false, 500) // whatever is wrong will show when records are sent
	}
}

func (driver) Check(m *kafka.Message) error {
	if m.Timestamp == 0 {
		return errors.New("librdkafka would replace timestamp 0 by the current time; --client go can write it")
	}
	return m.CheckTimestamp()
}

func (p *producer) readEvents() {
	events := p.handle.Events()
	for event := range events {
		p.mu.Lock()
		p.take(event)
		for range len(events) { // reports come in bursts
			p.take(<-events)
		}
		p.mu.Unlock()
		select {
		case p.changed <- struct{}{}:
		default:
		}
	}
}

func (p *producer) take(event ck.Event) {
	switch e := event.(type) {
	case *ck.Message:
		partition := partitionOf(e.TopicPartition)
		lines := &p.waiting[partition.Topic][partition.ID]
		if err := e.TopicPartition.Error; err == nil {
			p.Acknowledge(partition, int64(e.TopicPartition.Offset))
		} else {
			p.Fail(&kafka.DeliveryError{Partition: partition, Line: (*lines)[0], Err: classify(err)})
		}
		*lines = (*lines)[1:]
		p.queued--
	case ck.OAuthBearerTokenRefresh:
		go authenticate(p.settings, p.handle)
	case ck.Error:
		if e.IsFatal() || e.Code() == ck.ErrAuthentication && lasting(e) {
			p.Fail(classify(e))
		}
	}
}

// expect notes messages of one topic.
func (p *producer) expect(messages []kafka.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	partitions := p.waiting[messages[0].Topic]
	for i := range messages {
		m := &messages[i]
		for int(m.Partition) >= len(partitions) {
			partitions = append(partitions, nil)
		}
		partitions[m.Partition] = append(partitions[m.Partition], m.Line)
	}
	p.waiting[messages[0].Topic] = partitions
	p.queued += len(messages)
}

// Send waits on a full queue for the delivery timeout at most, by when what is queued has failed.
func (p *producer) Send(_ context.Context, messages []kafka.Message) error {
	for len(messages) > 0 && p.Err() == nil {
		n := 1
		for n < len(messages) && messages[n].Topic == messages[0].Topic {
			n++
		}
		p.expect(messages[:n])
		if queued, err := p.packer.produce(messages[:n]); err != nil {
			p.mu.Lock()
			p.queued -= n - queued
			p.mu.Unlock()
			m := &messages[queued]
			p.Fail(&kafka.DeliveryError{Partition: kafka.Partition{Topic: m.Topic, ID: m.Partition}, Line: m.Line, Err: classify(err)})
		}
		messages = messages[n:]
	}
	return p.Err()
}

// await returns when more reports have come, or after a short while.
func (p *producer) await(ctx context.Context) error {
	select {
	case <-p.changed:
	case <-time.After(5 * time.Millisecond):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

// Flush counts delivery reports. The handle's own count includes events that are no message.
func (p *producer) Flush(ctx context.Context) error {
	for purged := false; ; {
		p.mu.Lock()
		queued := p.queued
		p.mu.Unlock()
		if queued == 0 {
			return p.Err()
		}
		if p.Err() != nil && !purged {
			purged = p.handle.Purge(ck.PurgeQueue|ck.PurgeNonBlocking) == nil
		}
		if err := p.await(ctx); err != nil {
			p.Fail(fmt.Errorf("%d records may not have been written: %w", queued, err))
			return p.Err()
		}
	}
}

// Close does not wait: librdkafka takes its time, and all that matters has been flushed.
func (p *producer) Close() { go p.handle.Close() }
