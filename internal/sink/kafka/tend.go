package kafkasink

import (
	"context"
	"time"

	"kpipe/internal/format/cdc"
	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

// tend does what cannot wait for the next row, until ctx ends or it fails: it sends heartbeats, and
// finds out whether the last rows before a lull were written.
func (s *sink) tend(ctx context.Context) error {
	lulls, heartbeats := time.Tick(time.Second), time.Tick(s.changes.heartbeat)
	for seen := int64(0); ; {
		var err error
		select {
		case <-ctx.Done():
			return nil
		case <-heartbeats:
			err = s.beat(ctx)
		case <-lulls:
			seen, err = s.flushIfIdle(ctx, seen)
		}
		if err != nil {
			return err
		}
	}
}

func (s *sink) flushIfIdle(ctx context.Context, seen int64) (sent int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sent == seen && s.unflushed {
		err = s.flush(ctx)
	}
	return s.sent, err
}

// beat sends a heartbeat to every partition that the rows can go to.
func (s *sink) beat(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.producer.started() || s.staged {
		return nil
	}
	// With the rows acknowledged first, their count does not depend on what becomes of the heartbeats.
	if err := s.flush(ctx); err != nil {
		return err
	}
	if s.home.partitions.Load() > s.home.inUse {
		if err := s.grow(ctx, s.home); err != nil {
			return err
		}
	}
	now := time.Now().UnixMilli()
	value := s.changes.encoder.(cdc.HeartbeatEncoder).AppendHeartbeat(nil, now)
	var messages []kafka.Message
	for p := range s.home.inUse {
		if s.partition == anyPartition || s.partition == p {
			messages = append(messages, kafka.Message{Record: stream.Record{Topic: s.home.Name, Partition: p, Timestamp: now, Value: value}})
		}
	}
	alone := !s.open // no wave's commit will cover them
	if err := s.begin(ctx); err != nil {
		return err
	}
	s.heartbeats += int64(len(messages))
	if err := s.producer.send(ctx, messages); err != nil {
		return err
	}
	if err := s.flush(ctx); err != nil {
		return err
	}
	s.env.Stats.Counter("heartbeats").Add(int64(len(messages)))
	if alone {
		return s.commit(ctx)
	}
	return nil
}
