package kafkasink

import (
	"context"
	"errors"
	"slices"
	"time"

	"kpipe/internal/kafka"
)

const visibilityTimeout = 5 * time.Second

// confirm ends a run in which everything was committed. It fails only if a topic has gone since.
func (s *sink) confirm(ctx context.Context) error {
	err := s.checkTopics(ctx)
	if errors.Is(err, errTopicGone) {
		return err
	}
	if err == nil && s.producer.transactional() {
		err = s.awaitVisible(ctx)
	}
	if err != nil {
		s.env.Warnf("everything is committed, but whether readers see it could not be checked: %v", err)
	}
	return nil
}

// awaitVisible waits for the markers of the last commit, which a broker writes after it has answered.
// Until then a reader would take the log to end before the transaction.
func (s *sink) awaitVisible(ctx context.Context) error {
	_, written := s.producer.acknowledged()
	behind := written.Partitions()
	ctx, cancel := context.WithTimeoutCause(ctx, 2*visibilityTimeout, kafka.ErrUnreachable)
	defer cancel()
	for start, pause := time.Now(), time.Millisecond; len(behind) > 0; pause = min(2*pause, 200*time.Millisecond) {
		lookup, done := s.grace.limit(ctx, nil)
		stable, err := s.admin.Ends(lookup, behind, true)
		done()
		if err != nil {
			return err
		}
		behind = slices.DeleteFunc(behind, func(p kafka.Partition) bool { return stable[p] >= written[p] })
		if len(behind) == 0 {
			break
		}
		if time.Since(start) > visibilityTimeout {
			s.env.Warnf("everything is committed, but readers of %s stop at offset %d until another producer's open transaction ends", behind[0], stable[behind[0]])
			break
		}
		time.Sleep(pause)
	}
	return nil
}
