package write

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"kpipe/internal/checkpoint"
	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

const (
	// An open transaction hides later records from every reader, so that of a killed run should not
	// linger. But --atomic, and waves that a rate limit draws out, get all that a broker allows by default.
	waveTimeout = 5 * time.Minute
	longTimeout = 15 * time.Minute

	visibilityTimeout = 5 * time.Second
)

// transaction is the sink's state in a stream that needs transactions.
type transaction struct {
	transactional bool
	group         string // holds the receipts, under a checkpoint
	open, staged  bool
}

// nameFor gives both the transactional id and the group id that belong to a random id.
func nameFor(id string) string { return "kpipe-" + id }

// receiptPartition is where the group's offset, which is really a wave's number, is kept.
func (s *sink) receiptPartition() kafka.Partition { return kafka.Partition{Topic: s.home.Name} }

func (s *sink) Name() string { return s.name }

func (s *sink) Settle(ctx context.Context, id string, pending checkpoint.Wave) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// From here on no earlier run can commit, so the receipt is final.
	if err := s.transact(id); err != nil {
		return false, err
	}
	offsets, err := s.admin.Committed(ctx, nameFor(id), []kafka.Partition{s.receiptPartition()})
	if err != nil {
		return false, err
	}
	receipt, found := offsets[s.receiptPartition()]
	if found && (receipt == pending.Number || receipt == pending.Number-1) {
		return receipt == pending.Number, nil
	}
	state := "has expired or was deleted"
	if found {
		state = fmt.Sprintf("is %d, where %d or %d was expected", receipt, pending.Number-1, pending.Number)
	}
	return false, fmt.Errorf("%w: its receipt, the offset of group %s, %s. Look whether those records are at the end of topic %s",
		checkpoint.ErrUnknown, nameFor(id), state, s.home.Name)
}

func (s *sink) Open(_ context.Context, session checkpoint.Session) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case session.ID != "":
		s.group = nameFor(session.ID)
		return s.transact(session.ID)
	case session.Atomic:
		return s.transact(rand.Text())
	case session.Marked:
		if err = s.transact(rand.Text()); s.noTransactions == nil && !errors.Is(err, kafka.ErrDenied) {
			return err
		}
		s.env.Warnf("%v; going on without one, so rows will stay written even if the stream is cut", err)
	}
	s.producer, err = s.driver.Produce(kafka.ProducerOptions{MaxBatchBytes: s.maxBatchBytes})
	return err
}

// transact creates the transactional producer, unless Settle has.
func (s *sink) transact(id string) error {
	if s.transactional {
		return nil
	}
	if s.noTransactions != nil {
		return s.noTransactions
	}
	timeout := waveTimeout
	if s.delivery.Atomic || s.records != nil || s.bytes != nil {
		timeout = longTimeout
	}
	producer, err := s.driver.Produce(kafka.ProducerOptions{
		TransactionalID: nameFor(id), TransactionTimeout: cmp.Or(s.timeout, timeout), MaxBatchBytes: s.maxBatchBytes,
	})
	if err != nil {
		return fmt.Errorf("starting a transaction as %s: %w", nameFor(id), err)
	}
	s.producer, s.transactional = producer, true
	return nil
}

// begin waits for the first record, so that an idle stream holds no transaction open.
func (s *sink) begin() error {
	if !s.transactional || s.open {
		return nil
	}
	s.open = true
	return s.producer.Begin()
}

func (s *sink) Stage(ctx context.Context, wave int64) (checkpoint.Receipt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.staged = true
	if s.pairs != nil {
		if err := s.send(ctx, s.pairs.release()); err != nil && !errors.Is(err, checkpoint.ErrEnough) {
			return nil, err
		}
	}
	if err := s.flush(ctx); err != nil || s.group == "" {
		return nil, err
	}
	if err := s.begin(); err != nil {
		return nil, err
	}
	if err := s.producer.AddOffsets(ctx, s.group, kafka.Offsets{s.receiptPartition(): wave}); err != nil {
		return nil, fmt.Errorf("adding the receipt, an offset of group %s, to the transaction: %w", s.group, err)
	}
	return strconv.AppendInt(nil, wave, 10), nil
}

func (s *sink) Commit(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.staged = false
	return s.commit(ctx)
}

func (s *sink) commit(ctx context.Context) error {
	if !s.open {
		return nil
	}
	if err := s.producer.Commit(ctx); errors.Is(err, kafka.ErrFenced) {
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
		if err := s.producer.Abort(ctx); err != nil && !errors.Is(err, kafka.ErrFenced) {
			return fmt.Errorf("the transaction could not be aborted, so readers wait behind it until it times out: %w", err)
		}
	case s.producer != nil && !s.transactional:
		// What was sent cannot be taken back, so the count of it should be right.
		known := s.failed
		if err := s.flush(ctx); err != nil && !known {
			return fmt.Errorf("%d rows were sent and not acknowledged: %w", s.sent-s.env.Stats.Written.Load(), err)
		}
	}
	return nil
}

// awaitVisible waits for the markers of the last commit, which a broker writes after it has answered.
// Until then a reader would take the log to end before the transaction.
func (s *sink) awaitVisible(ctx context.Context) {
	if !s.transactional {
		return
	}
	_, written := s.producer.Acknowledged()
	behind := written.Partitions()
	ctx, cancel := context.WithTimeout(ctx, 2*visibilityTimeout)
	defer cancel()
	for start, pause := time.Now(), time.Millisecond; len(behind) > 0; pause = min(2*pause, 200*time.Millisecond) {
		stable, err := s.admin.Ends(ctx, behind, true)
		if err != nil {
			s.env.Warnf("everything is committed, but whether readers see it yet could not be checked: %v", err)
			return
		}
		if behind = slices.DeleteFunc(behind, func(p kafka.Partition) bool { return stable[p] >= written[p] }); len(behind) == 0 {
			return
		}
		if time.Since(start) > visibilityTimeout {
			s.env.Warnf("everything is committed, but readers of %s stop at offset %d until another producer's open transaction ends", behind[0], stable[behind[0]])
			return
		}
		time.Sleep(pause)
	}
}

// refuseTransactions is the error of a run that cannot do without them.
func refuseTransactions(o checkpoint.Options, cause error) error {
	switch {
	case cause == nil:
	case o.Path != "":
		return stream.Usage.Errorf("--checkpoint: %w", cause)
	case o.Atomic:
		return stream.Usage.Errorf("--atomic: %w", cause)
	}
	return nil
}
