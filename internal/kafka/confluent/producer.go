//go:build cgo

package confluent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/kafka"
	"kpipe/internal/kafka/config"
)

// patience is how long a call waits for an event before it looks at its context again.
const patience = 5 * time.Millisecond

// overtime is how long librdkafka may overrun one of its own timeouts before it is taken to be stuck.
const overtime = 3 * time.Second

// defaultBatchBytes is librdkafka's batch.size.
const defaultBatchBytes = 1_000_000

type producer struct {
	kafka.Tally
	driver
	handle        handle
	transactional bool
	pack          pack
	backlog       *backlog

	unanswered atomic.Int64 // messages queued that have no delivery report yet
	serving    sync.Mutex   // keeps events in order
	closed     chan struct{}
	users      sync.WaitGroup // the goroutines that may still use the handle
}

func (d driver) Produce(o kafka.ProducerOptions) (kafka.Producer, error) {
	s := d.settings
	fixed := ck.ConfigMap{
		"acks": s.Acks, "enable.idempotence": s.Idempotent, "message.timeout.ms": int(s.DeliveryTimeout.Milliseconds()),
		"message.max.bytes": max(o.MaxBatchBytes, 1000), "allow.auto.create.topics": false,
		"queue.buffering.max.kbytes": o.QueueBytes(s.QueueBytes()) >> 10,
		"log.queue":                  true, // or librdkafka would write to stderr by itself
	}
	if o.Oversize != nil { // a batch's first record may exceed batch.size
		fixed["message.max.bytes"] = o.OversizeBytes(s.QueueBytes())
		fixed["batch.size"] = min(cmp.Or(s.Tuning(config.Producer)["batch.size"], defaultBatchBytes), o.MaxBatchBytes)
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
	if o.AddsOffsets {
		fixed["enable.sparse.connections"] = false // for findCoordinator
	}
	conf, err := d.configure(config.Producer, ck.ConfigMap{"queue.buffering.max.messages": kafka.QueueRecords, "retry.backoff.ms": 20}, fixed)
	if err != nil {
		return nil, err
	}
	p := &producer{driver: d, transactional: o.TransactionalID != "", backlog: newBacklog(), closed: make(chan struct{})}
	if p.handle, err = newProducerHandle(conf); err != nil {
		return nil, err
	}
	p.serve(0) // a login that needs a token has asked for it
	p.users.Go(p.attend)
	if s.Idempotent {
		p.users.Go(p.pauseStalled)
	}
	return p, nil
}

// blocking makes a call into librdkafka that waits for brokers. Some ignore their timeout once a
// broker has died, so the deadline is kept here, and such a call is left behind.
func (p *producer) blocking(ctx context.Context, call func() error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	p.users.Add(1)
	return kafka.Await(ctx, p.settings.DeliveryTimeout+overtime, func() error {
		defer p.users.Done()
		return call()
	})
}

func (p *producer) Init(ctx context.Context) error {
	switch {
	case p.transactional:
		return p.fence(ctx)
	case p.settings.Idempotent:
		return p.blocking(ctx, func() error {
			p.handle.reachBroker()
			return nil
		})
	}
	return nil
}

func (p *producer) Refresh(ctx context.Context, topic string, partitions int32) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return p.blocking(ctx, func() error {
		for ctx.Err() == nil && p.handle.countPartitions(topic) < partitions {
			time.Sleep(10 * patience)
		}
		return context.Cause(ctx)
	})
}

func (driver) Check(m *kafka.Message) error {
	if m.Timestamp == 0 {
		return errors.New("librdkafka would replace timestamp 0 by the current time; --client go can write it")
	}
	return m.CheckTimestamp()
}

func (p *producer) Send(ctx context.Context, messages []kafka.Message) error {
	for len(messages) > 0 {
		n := 1
		for n < len(messages) && messages[n].Topic == messages[0].Topic {
			n++
		}
		p.queue(ctx, messages[:n])
		messages = messages[n:]
	}
	return p.failure(ctx)
}

// queue takes messages of one topic, and waits while the queue is full.
func (p *producer) queue(ctx context.Context, messages []kafka.Message) {
	p.pack.fill(messages)
	p.pack.addTo(p.backlog, messages[0].Topic)
	since := time.Now()
	for p.serve(0); p.Err() == nil; p.serve(patience) {
		queued, err := p.pack.produce(p.handle)
		p.unanswered.Add(int64(queued))
		switch {
		case err == nil:
			return
		case !errors.Is(err, errQueueFull):
			m := &messages[p.pack.next()]
			p.serve(0) // an event may hold the cause
			p.Fail(&kafka.DeliveryError{Partition: kafka.Partition{Topic: m.Topic, ID: m.Partition}, Line: m.Line, Err: classify(err)})
		case queued > 0:
			since = time.Now()
		default:
			p.givesUp(ctx, since)
		}
	}
}

// Flush counts delivery reports. librdkafka's own count includes events that are no message.
func (p *producer) Flush(ctx context.Context) error {
	for since := time.Now(); p.unanswered.Load() > 0 && !p.givesUp(ctx, since); p.serve(patience) {
		if p.Err() != nil {
			p.handle.purge()
		}
	}
	return p.failure(ctx)
}

// givesUp fails the producer if a wait for delivery reports is interrupted, or has outlasted the
// timeout of every queued message.
func (p *producer) givesUp(ctx context.Context, since time.Time) bool {
	cause := context.Cause(ctx)
	if cause == nil && time.Since(since) > p.settings.DeliveryTimeout+overtime {
		cause = kafka.ErrTimedOut
	}
	if cause != nil {
		p.Fail(kafka.Unacknowledged(p.unanswered.Load(), cause))
	}
	return cause != nil
}

// failure returns the first failure. When a transaction fails, librdkafka drops or refuses its
// messages without saying why, so the reason is taken from the transaction.
func (p *producer) failure(ctx context.Context) error {
	err := p.Err()
	delivery, ok := errors.AsType[*kafka.DeliveryError](err)
	if !ok || !p.transactional || !hasCode(err, ck.ErrPurgeQueue, ck.ErrPurgeInflight, ck.ErrState, ck.ErrFatal) {
		return err
	}
	// A transaction is open, so Begin can only fail, and it does with that transaction's error.
	if cause := p.Begin(ctx); cause != nil && !hasCode(cause, ck.ErrState) {
		return &kafka.DeliveryError{Partition: delivery.Partition, Line: delivery.Line, Err: cause}
	}
	return err
}

func hasCode(err error, codes ...ck.ErrorCode) bool {
	e, ok := errors.AsType[ck.Error](err)
	return ok && slices.Contains(codes, e.Code())
}

// Close does not wait: librdkafka takes its time, and all that matters has been flushed.
func (p *producer) Close() {
	close(p.closed)
	go func() {
		p.users.Wait()
		p.handle.destroy()
	}()
}
