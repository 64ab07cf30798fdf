package kafkasource

import (
	"context"
	"time"

	"kpipe/internal/kafka"
)

// A client decodes a whole fetch at once, and a compressed one can grow fiftyfold. So fetches start
// small, and are then sized by samples of what is being read.
const (
	fetchMemory     = 8 << 20 // for the decoded fetches of all brokers together
	firstFetchBytes = 128 << 10
	leastFetchBytes = 16 << 10
	mostFetchBytes  = 4 << 20

	firstSampleAt = 4 << 20 // bytes of output
	sampleEvery   = 128 << 20
	sampleTimeout = 3 * time.Second
)

// pollWait is how soon an idle read notices a signal or a timer.
const pollWait = 50 * time.Millisecond

// A fetcher keeps a consumer at the cursors, with fetches of the right size.
type fetcher struct {
	*task
	driver  kafka.Driver
	cursors *cursorSet

	consumer   kafka.Consumer // nil until there is something to fetch
	fetchBytes int
	nextSample int64 // the bytes of output at which to size fetches again
}

// poll first tells the consumer of the cursors that have moved.
func (f *fetcher) poll() ([]kafka.Fetch, error) {
	if err := f.steer(); err != nil {
		return nil, err
	}
	if f.consumer == nil {
		time.Sleep(pollWait)
		return nil, nil
	}
	return f.consumer.Poll(pollWait)
}

func (f *fetcher) steer() (err error) {
	var stop []kafka.Partition
	seek := kafka.Offsets{}
	for _, c := range f.cursors.moved {
		c.fetching = !c.done() && c.resumeAt.IsZero()
		if c.fetching {
			seek[c.partition] = c.next
		} else {
			stop = append(stop, c.partition)
		}
	}
	f.cursors.moved = f.cursors.moved[:0]
	if len(stop) > 0 && f.consumer != nil {
		err = f.consumer.Stop(stop)
	}
	switch {
	case err != nil || len(seek) == 0:
	case f.consumer == nil:
		f.consumer, err = f.driver.Consume(seek, f.fetchBytes)
	default:
		err = f.consumer.Seek(seek)
	}
	return err
}

// resize replaces the consumer if its fetches are far too large or too small. librdkafka cannot
// change the size of one that runs.
func (f *fetcher) resize(ctx context.Context, outputBytes int64) {
	if outputBytes < f.nextSample || f.consumer == nil || f.o.fetchesFixed {
		return
	}
	f.nextSample = outputBytes + sampleEvery
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	expansion, err := f.admin.Expansion(ctx, f.cursors.unreadPositions())
	if err != nil || expansion == 0 {
		return // the consumer retries or reports a fault
	}
	size := int(min(max(fetchMemory/expansion, leastFetchBytes), mostFetchBytes))
	if size > f.fetchBytes*2/3 && size < f.fetchBytes*2 {
		return
	}
	f.env.Log.Info("resizing fetches", "bytes", size, "expansion", expansion)
	f.close()
	f.fetchBytes = size
	f.cursors.seekAll()
}

// close drops the consumer with all that it has fetched. The next poll makes another.
func (f *fetcher) close() {
	if f.consumer != nil {
		f.consumer.Close()
	}
	f.consumer = nil
}
