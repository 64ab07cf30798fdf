//go:build cgo

package confluent

import (
	"bytes"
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
	headers  []ck.Header

	mu sync.Mutex
	// waiting holds the input line of each message that has no delivery report yet. A partition's
	// reports come in order, and this costs far less than a value attached to each message.
	waiting map[kafka.Partition]*[]int64
	queued  int
	changed chan struct{} // has a value if reports came since it was last read
}

func (d driver) Produce(o kafka.ProducerOptions) (kafka.Producer, error) {
	s := d.settings
	fixed := ck.ConfigMap{
		"acks": s.Acks, "enable.idempotence": s.Idempotent, "message.timeout.ms": int(s.DeliveryTimeout.Milliseconds()),
		"message.max.bytes": max(o.MaxBatchBytes, 1000), "allow.auto.create.topics": false,
		"go.delivery.report.fields": "none", "go.events.channel.size": 4096, "go.produce.channel.size": 0,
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
	conf, err := d.configure(config.Producer, ck.ConfigMap{
		"queue.buffering.max.messages": kafka.QueueRecords, "queue.buffering.max.kbytes": max(kafka.QueueBytes, 2*o.MaxBatchBytes) >> 10,
		"retry.backoff.ms": 20,
	}, fixed)
	if err != nil {
		return nil, err
	}
	handle, err := ck.NewProducer(conf)
	if err != nil {
		return nil, err
	}
	p := &producer{handle: handle, settings: s, waiting: map[kafka.Partition]*[]int64{}, changed: make(chan struct{}, 1)}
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
	for _, h := range m.Headers {
		if bytes.IndexByte(h.Key, 0) >= 0 {
			return errors.New("librdkafka would cut a header's name at its NUL byte; --client go can write it")
		}
	}
	return m.CheckTimestamp()
}

func (p *producer) readEvents() {
	for event := range p.handle.Events() {
		switch e := event.(type) {
		case *ck.Message:
			p.report(e.TopicPartition)
		case ck.OAuthBearerTokenRefresh:
			authenticate(p.settings, p.handle)
		case ck.Error:
			if e.IsFatal() || e.Code() == ck.ErrAuthentication && lasting(e) {
				p.Fail(classify(e))
			}
		}
		if len(p.handle.Events()) == 0 {
			select {
			case p.changed <- struct{}{}:
			default:
			}
		}
	}
}

func (p *producer) report(tp ck.TopicPartition) {
	partition := partitionOf(tp)
	p.mu.Lock()
	defer p.mu.Unlock()
	lines := p.waiting[partition]
	if tp.Error == nil {
		p.Acknowledge(partition, int64(tp.Offset))
	} else {
		p.Fail(&kafka.DeliveryError{Partition: partition, Line: (*lines)[0], Err: classify(tp.Error)})
	}
	*lines = (*lines)[1:]
	p.queued--
}

func (p *producer) expect(messages []kafka.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range messages {
		partition := kafka.Partition{Topic: messages[i].Topic, ID: messages[i].Partition}
		lines := p.waiting[partition]
		if lines == nil {
			lines = new([]int64)
			p.waiting[partition] = lines
		}
		*lines = append(*lines, messages[i].Line)
	}
	p.queued += len(messages)
}

func (p *producer) Send(ctx context.Context, messages []kafka.Message) error {
	if err := p.Err(); err != nil {
		return err
	}
	p.expect(messages)
	for i := range messages {
		if err := p.send(ctx, &messages[i]); err != nil {
			p.mu.Lock()
			p.queued -= len(messages) - i
			p.mu.Unlock()
			p.Fail(&kafka.DeliveryError{Partition: kafka.Partition{Topic: messages[i].Topic, ID: messages[i].Partition}, Line: messages[i].Line, Err: classify(err)})
			break
		}
	}
	return p.Err()
}

func (p *producer) send(ctx context.Context, m *kafka.Message) error {
	p.headers = p.headers[:0]
	for _, h := range m.Headers {
		p.headers = append(p.headers, ck.Header{Key: string(h.Key), Value: h.Value})
	}
	message := ck.Message{
		TopicPartition: ck.TopicPartition{Topic: &m.Topic, Partition: m.Partition},
		Timestamp:      time.UnixMilli(m.Timestamp), Key: m.Key, Headers: p.headers, Value: m.Value,
	}
	for {
		err := p.handle.Produce(&message, nil)
		if e, ok := errors.AsType[ck.Error](err); !ok || e.Code() != ck.ErrQueueFull {
			return err
		}
		if err := errors.Join(p.await(ctx), p.Err()); err != nil {
			return err
		}
	}
}

// await returns when more reports have come. Room in the queue comes a moment after its report, hence the timer.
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
