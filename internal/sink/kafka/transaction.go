package kafkasink

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"kpipe/internal/delivery"
	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

const (
	// An open transaction hides later records from every reader, so that of a killed run should not
	// linger. But --atomic, and waves that a rate limit draws out, get all that a broker allows by default.
	waveTimeout = 5 * time.Minute
	longTimeout = 15 * time.Minute
)

// transaction is the sink's state in a stream that needs transactions.
type transaction struct {
	open, staged bool

	// Under a checkpoint.
	receipts   *receipts
	done, next receipt // of the last commit, and of the one that is staged
}

// nameFor gives both the transactional id and the group id that belong to a random id.
func nameFor(id string) string { return "kpipe-" + id }

func (s *sink) Name() string { return s.name }

func (s *sink) Settle(ctx context.Context, id string, pending delivery.Wave) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	staged, err := parseReceipt(pending.Receipt)
	if err != nil {
		return false, err
	}
	staged.Wave = pending.Number
	stored, err := s.takeOver(ctx, id, staged)
	if err != nil {
		return false, err
	}
	return s.receipts.settle(staged, stored)
}

func (s *sink) Open(ctx context.Context, session delivery.Session) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case session.ID != "":
		return s.resume(ctx, session)
	case session.Atomic:
		return s.transact(ctx, rand.Text())
	case session.Marked:
		err := s.transact(ctx, rand.Text())
		if s.noTransactions == nil && !errors.Is(err, kafka.ErrDenied) {
			return err
		}
		s.env.Warnf("%v; going on without one, so rows will stay written even if the stream is cut", err)
	}
	return s.producer.start(ctx)
}

// resume goes on from a checkpoint's last commit.
func (s *sink) resume(ctx context.Context, session delivery.Session) (err error) {
	s.done, err = parseReceipt(session.Receipt)
	if err != nil {
		return err
	}
	_, err = s.takeOver(ctx, session.ID, s.done)
	return err
}

// takeOver fences the checkpoint's earlier runs, and returns the receipt in Kafka, which is then
// final. It refuses a checkpoint whose latest receipt has been overtaken.
func (s *sink) takeOver(ctx context.Context, id string, latest receipt) (*receipt, error) {
	s.staged = true // no heartbeat goes out before the first commit
	if s.receipts == nil {
		s.receipts = &receipts{admin: s.admin, grace: s.grace, group: nameFor(id), partition: kafka.Partition{Topic: s.home.Name}, checkpoint: s.delivery.Path}
		return s.receipts.guard(ctx, latest, func() error { return s.transact(ctx, id) })
	}
	return s.receipts.check(ctx, latest, true) // Settle has fenced them
}

// transact starts the producer as a transactional one.
func (s *sink) transact(ctx context.Context, id string) error {
	if s.noTransactions != nil {
		return s.noTransactions
	}
	timeout := waveTimeout
	if s.delivery.Atomic || s.records != nil || s.bytes != nil {
		timeout = longTimeout
	}
	return s.producer.startTransactional(ctx, nameFor(id), timeout)
}

// begin waits for the first record, so that an idle stream holds no transaction open.
func (s *sink) begin(ctx context.Context) error {
	if !s.producer.transactional() || s.open {
		return nil
	}
	if s.producer.expired(ctx) {
		if err := s.restart(ctx); err != nil {
			return fmt.Errorf("starting the producer again after it was idle: %w", err)
		}
	}
	err := s.producer.begin(ctx)
	s.open = err == nil
	return err
}

// restart replaces a producer that the brokers have forgotten. They then cannot fence it either,
// so under a checkpoint the receipt has to show that no other run came in between.
func (s *sink) restart(ctx context.Context) error {
	start := func() error { return s.producer.start(ctx) }
	if s.receipts == nil {
		return start()
	}
	_, err := s.receipts.guard(ctx, s.done, start)
	return err
}

func (s *sink) Stage(ctx context.Context, wave int64) (delivery.Receipt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.staged = true
	if s.pairs != nil {
		if err := s.send(ctx, s.pairs.release()); err != nil && !errors.Is(err, delivery.ErrEnough) {
			return nil, err
		}
	}
	if err := s.flush(ctx); err != nil {
		return nil, err
	}
	// No commit or mark may cover rows that went with their topic.
	if err := s.checkTopics(ctx); errors.Is(err, errTopicGone) {
		return nil, err
	}
	if s.receipts == nil {
		return nil, nil
	}
	if err := s.begin(ctx); err != nil {
		return nil, err
	}
	s.next = s.done.at(wave)
	if err := s.producer.addOffset(ctx, s.receipts.group, s.receipts.partition, s.next.offset()); err != nil {
		return nil, fmt.Errorf("adding the receipt, an offset of group %s, to the transaction: %w", s.receipts.group, err)
	}
	return json.Marshal(s.next)
}

func (s *sink) Commit(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.commit(ctx); err != nil {
		return err
	}
	s.staged, s.done = false, s.next
	return nil
}

func (s *sink) commit(ctx context.Context) error {
	if !s.open {
		return nil
	}
	if err := s.producer.commit(ctx); errors.Is(err, kafka.ErrFenced) {
		return fmt.Errorf("committing: %w", err)
	} else if err != nil {
		return fmt.Errorf("committing: %w (the last transaction may or may not have been committed)", err)
	}
	s.open = false
	s.env.Stats.Written.Store(s.sent)
	return nil
}

func (s *sink) Abort(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.staged = true // nothing more may be sent
	switch {
	case s.open:
		err := s.producer.abort(ctx)
		if err != nil && !errors.Is(err, kafka.ErrFenced) && !errors.Is(err, kafka.ErrIDLost) {
			return fmt.Errorf("the transaction could not be aborted, so readers wait behind it until it times out: %w", err)
		}
	case s.producer.started() && !s.producer.transactional():
		// What was sent cannot be taken back, so the count of it should be right.
		known := s.failed
		if err := s.flush(ctx); err != nil && !known {
			return fmt.Errorf("%d rows were sent and not acknowledged: %w", s.sent-s.env.Stats.Written.Load(), err)
		}
	}
	return nil
}

// refuseTransactions is the error of a run that cannot do without them.
func refuseTransactions(o delivery.Options, cause error) error {
	switch {
	case cause == nil:
	case o.Path != "":
		return stream.Usage.Errorf("--checkpoint: %w", cause)
	case o.Atomic:
		return stream.Usage.Errorf("--atomic: %w", cause)
	}
	return nil
}
