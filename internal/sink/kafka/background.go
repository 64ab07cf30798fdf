package kafkasink

import (
	"context"
	"time"
)

// runTimers does what cannot wait for the next row, until ctx ends or it fails: it sends heartbeats,
// and finds out whether the last rows before a pause in the input were written.
func (d *destination) runTimers(ctx context.Context) error {
	idleChecks, heartbeats := time.Tick(time.Second), time.Tick(d.sender.Heartbeat)
	for sent := int64(0); ; {
		var err error
		select {
		case <-ctx.Done():
			return nil
		case <-heartbeats:
			err = d.heartbeat(ctx)
		case <-idleChecks:
			sent, err = d.flushIfIdle(ctx, sent)
		}
		if err != nil {
			return err
		}
	}
}

func (d *destination) flushIfIdle(ctx context.Context, sentBefore int64) (sent int64, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sender.sent == sentBefore && d.sender.unflushed {
		err = d.sender.flush(ctx)
	}
	return d.sender.sent, err
}

func (d *destination) heartbeat(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.producer.started() || d.staged {
		return nil
	}
	inWave := d.transactions.open // whose commit will cover them
	if err := d.sender.sendHeartbeats(ctx, d.heartbeats); err != nil || inWave {
		return err
	}
	return d.transactions.commit(ctx, d.sender.sent)
}
