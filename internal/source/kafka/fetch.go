package kafkasource

import (
	"context"
	"time"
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

// sizeFetches replaces the consumer if its fetches are far too large or too small. librdkafka cannot
// change the size of one that runs.
func (r *reader) sizeFetches() error {
	if r.out.bytes < r.nextSample || r.consumer == nil || r.o.fetchesFixed {
		return nil
	}
	r.nextSample = r.out.bytes + sampleEvery
	ctx, cancel := context.WithTimeout(r.ctx, sampleTimeout)
	defer cancel()
	expansion, err := r.admin.Expansion(ctx, r.unreadPositions())
	if err != nil || expansion == 0 {
		return nil // a fault is the consumer's to wait out or report
	}
	size := int(min(max(fetchMemory/expansion, leastFetchBytes), mostFetchBytes))
	if size > r.fetchBytes*2/3 && size < r.fetchBytes*2 {
		return nil
	}
	r.env.Log.Info("resizing fetches", "bytes", size, "expansion", expansion)
	r.consumer.Close()
	r.consumer, r.fetchBytes = nil, size
	r.reseek()
	return nil
}
