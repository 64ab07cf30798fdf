package kafkasource

import (
	"context"
	"errors"
	"maps"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/delivery"
	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

// pollWait is how soon an idle read notices a signal or a timer.
const pollWait = 50 * time.Millisecond

// A reader copies records from a consumer to the output. One goroutine runs all of it.
type reader struct {
	*resolver
	driver kafka.Driver
	// ctx ends at a signal, at --timeout, or when the next stage has gone.
	ctx     context.Context
	timeout *time.Timer

	consumer   kafka.Consumer
	fetchBytes int
	nextSample int64 // the bytes of output at which to size fetches again

	cursors map[kafka.Partition]*cursor
	unread  int       // cursors that are not done
	moved   []*cursor // those for which the consumer needs new instructions
	resting []*cursor // those held back by --partition-rate

	checkedAt      kafka.Offsets // the positions when the topics were last known to be the chosen ones
	checkedRows    int64
	warnedOfGrowth bool

	out   output
	waves waves
	group *membership
	pace  pace
	watch watch
	meter meter

	older     strays
	unstamped int64
}

func newReader(res *resolver, driver kafka.Driver) *reader {
	return &reader{
		resolver: res, driver: driver, fetchBytes: firstFetchBytes, nextSample: firstSampleAt,
		pace: pace{records: app.NewLimit(res.o.Rate), bytes: app.NewLimit(res.o.ByteRate)},
	}
}

func (r *reader) run() (err error) {
	ctx, cancel := context.WithCancelCause(r.env.Stopping)
	defer cancel(nil)
	if r.ctx = ctx; r.o.OutFile == "" {
		r.env.Stdout.Claim()
		r.ctx = r.env.Stdout.WhileOpen(ctx)
	}
	if r.o.Expect {
		r.timeout = time.AfterFunc(r.o.Timeout, func() { cancel(errTimeout) })
	}
	defer func() { err = errors.Join(err, r.close()) }()
	if err = r.start(cancel); err == nil {
		err = r.loop()
	}
	return r.end(err)
}

func (r *reader) start(fail context.CancelCauseFunc) error {
	partitions, err := r.choose(r.ctx)
	if err != nil {
		return err
	}
	if r.o.Checkpoint != "" {
		state, err := delivery.Load(r.o.Checkpoint)
		if err != nil {
			return err
		}
		r.rerun = state != nil
	}
	if r.o.member() {
		return r.join(partitions, fail)
	}
	if err := r.checkGroup(); err != nil {
		return err
	}
	starts, err := r.starts(r.ctx, partitions)
	if err != nil {
		return err
	}
	if r.o.Checkpoint != "" {
		if starts, err = r.resume(starts); err != nil {
			return err
		}
	}
	cursors, err := r.resolver.cursors(r.ctx, starts)
	if err != nil {
		return err
	}
	r.add(cursors)
	r.checkedAt = r.positions()
	if r.o.Checkpoint == "" {
		return r.openStream(r.positions())
	}
	return nil
}

func (r *reader) add(cursors map[kafka.Partition]*cursor) {
	if r.cursors == nil {
		r.cursors = map[kafka.Partition]*cursor{}
	}
	for p, c := range cursors {
		if r.cursors[p] = c; !c.done() {
			r.unread++
			r.moved = append(r.moved, c)
		}
	}
}

func (r *reader) positions() kafka.Offsets {
	offsets := kafka.Offsets{}
	for p, c := range r.cursors {
		offsets[p] = c.next
	}
	return offsets
}

func (r *reader) unreadPositions() kafka.Offsets {
	offsets := r.positions()
	maps.DeleteFunc(offsets, func(p kafka.Partition, _ int64) bool { return r.cursors[p].done() })
	return offsets
}

func (r *reader) loop() error {
	r.watch.start()
	r.showProgress()
	for {
		if err := r.check(); err != nil {
			return err
		}
		if err := r.steer(); err != nil {
			return err
		}
		fetches, pollErr := r.poll()
		for i := range fetches {
			if err := r.take(&fetches[i]); err != nil {
				return err
			}
		}
		if err := r.flush(); err != nil {
			return err
		}
		if len(fetches) > 0 {
			r.watch.progressed()
		}
		if pollErr != nil {
			if err := r.recover(pollErr); err != nil {
				return err
			}
		}
	}
}

// check does whatever is due between two polls, and says if the read is over.
func (r *reader) check() error {
	switch {
	case r.counted() && !r.watchesForMore():
		return errComplete
	case r.unread == 0 && !r.o.Endless:
		return errComplete
	case r.ctx.Err() != nil:
		return context.Cause(r.ctx)
	}
	for _, due := range []func() error{r.rebalance, r.sizeFetches, r.waveIfDue, r.discoverIfDue, r.probeIfQuiet, r.endIfIdle} {
		if err := due(); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) counted() bool { return r.out.rows >= r.o.Limit }

// watchesForMore reports whether a met --expect still has to see that nothing else comes.
func (r *reader) watchesForMore() bool { return r.o.Expect && r.o.IdleTimeout > 0 }

// steer brings the consumer in line with the cursors.
func (r *reader) steer() (err error) {
	r.wakeRested()
	var stop []kafka.Partition
	seek := kafka.Offsets{}
	for _, c := range r.moved {
		if c.fetching = !c.done() && c.resumeAt.IsZero(); c.fetching {
			seek[c.partition] = c.next
		} else {
			stop = append(stop, c.partition)
		}
	}
	r.moved = r.moved[:0]
	if len(stop) > 0 && r.consumer != nil {
		err = r.consumer.Stop(stop)
	}
	switch {
	case err != nil || len(seek) == 0:
	case r.consumer == nil:
		r.consumer, err = r.driver.Consume(seek, r.fetchBytes)
	default:
		err = r.consumer.Seek(seek)
	}
	return err
}

func (r *reader) poll() ([]kafka.Fetch, error) {
	if r.consumer == nil {
		time.Sleep(pollWait)
		return nil, nil
	}
	return r.consumer.Poll(pollWait)
}

// take writes the part of a fetch that lies in its partition's ranges.
func (r *reader) take(f *kafka.Fetch) error {
	c := r.cursors[f.Partition]
	if c == nil || !c.fetching {
		return nil
	}
	for i := range f.Records {
		record := &f.Records[i]
		if record.Offset < c.next {
			continue
		}
		if record.Offset >= c.spans[0].To {
			if r.advance(c, record.Offset); c.done() {
				return nil
			}
			if record.Offset < c.next {
				continue
			}
		}
		if r.o.PartitionRate > 0 && !r.allow(c) {
			return nil
		}
		if err := r.emit(c, record); err != nil || c.done() {
			return err
		}
	}
	r.advance(c, f.Next)
	return nil
}

func (r *reader) advance(c *cursor, offset int64) {
	spans := len(c.spans)
	if c.advance(offset); len(c.spans) == spans {
		return
	}
	r.moved = append(r.moved, c)
	if c.done() {
		c.fetching = false
		r.unread--
	}
}

func (r *reader) emit(c *cursor, record *stream.Record) error {
	if !r.inWindow(c, record) {
		r.advance(c, record.Offset+1)
		return nil
	}
	if r.o.StopMessage != nil && record.Value != nil && string(record.Value) == string(r.o.StopMessage) {
		r.advance(c, record.Offset+1) // or the next run would stop here again
		return errStopped
	}
	if r.counted() {
		return stream.Incomplete.Errorf("expected %d records, but one more came: %s offset %d", r.o.Limit, c.partition, record.Offset)
	}
	if err := r.throttle(record); err != nil {
		return err
	}
	if err := r.appendRow(record); err != nil {
		return err
	}
	r.advance(c, record.Offset+1)
	switch {
	case r.counted():
		return r.reachCount()
	case r.out.rows-r.waves.rowsBefore >= r.o.WaveRecords && !r.waves.postponed():
		return r.nextWave()
	case len(r.out.buffer) >= flushBytes:
		return r.flush()
	}
	return nil
}

func (r *reader) reachCount() error {
	// The flush takes rows back if a rebalance has just moved their partitions.
	if err := r.flush(); err != nil || !r.counted() {
		return err
	}
	if !r.watchesForMore() {
		return errComplete
	}
	r.timeout.Stop()
	return nil
}

func (r *reader) close() error {
	r.group.leave()
	if r.consumer != nil {
		r.consumer.Close()
	}
	return errors.Join(r.out.close(), r.waves.close())
}
