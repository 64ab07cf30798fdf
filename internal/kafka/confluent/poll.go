//go:build cgo

package confluent

// #include "poll.h"
import "C"

import (
	"fmt"
	"time"
	"unsafe"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

// A poller takes a consumer's events a batch at a time. Its records are not copied.
type poller struct {
	driver
	handle handle
	state  *C.kp_poll

	fetches []kafka.Fetch
	records []stream.Record
	headers []stream.Header
}

func newPoller(d driver, h handle) *poller {
	return &poller{driver: d, handle: h, state: (*C.kp_poll)(C.calloc(1, C.sizeof_kp_poll))}
}

// free must come before the consumer is closed, which waits for its records to be released.
func (p *poller) free() { C.kp_poll_free(p.state) }

// poll returns fetches that are valid until the next call, and the error that ended them if librdkafka does not retry it.
func (p *poller) poll(wait time.Duration) (_ []kafka.Fetch, failure error) {
	C.kp_poll_next(p.state, p.handle.queue, C.int(wait.Milliseconds()))
	p.fetches, p.records, p.headers = p.fetches[:0], p.records[:0], p.headers[:0]
	for _, h := range unsafe.Slice(p.state.headers, p.state.header_count) {
		p.headers = append(p.headers, stream.Header{Key: view(h.name), Value: view(h.value)})
	}
	headers := p.headers
	var topic *C.char
	var f *kafka.Fetch
	for i := range p.state.event_count {
		e := &p.state.events[i]
		if e.topic != nil && (e.topic != topic || int32(e.partition) != f.Partition.ID) {
			p.fetches = append(p.fetches, kafka.Fetch{Partition: kafka.Partition{Topic: C.GoString(e.topic), ID: int32(e.partition)}})
			topic, f = e.topic, &p.fetches[len(p.fetches)-1]
		}
		switch {
		case e.kind == C.KP_RECORD:
			p.records = append(p.records, stream.Record{
				Topic: f.Partition.Topic, Partition: f.Partition.ID, Offset: int64(e.offset), Timestamp: int64(e.timestamp),
				Key: view(e.key), Headers: headers[:e.header_count], Value: view(e.value),
			})
			headers = headers[e.header_count:]
			f.Records, f.Next = p.records[len(p.records)-len(f.Records)-1:], int64(e.offset)+1
		case e.kind == C.KP_TOKEN_WANTED:
			authenticate(p.settings, p.handle)
		case e.kind == C.KP_LOG:
			p.log(int(e.level), C.GoString(e.facility), C.GoString(e.reason))
		case e.kind == C.KP_ERROR && ck.ErrorCode(e.error) == ck.ErrPartitionEOF && e.topic != nil:
			f.Next = int64(e.offset)
		case e.kind == C.KP_ERROR:
			failure = failureOf(e)
		}
	}
	if f != nil && f.Next == 0 {
		p.fetches = p.fetches[:len(p.fetches)-1] // it was opened for an error or an empty log, and is no progress
	}
	return p.fetches, failure
}

func failureOf(e *C.kp_event) error {
	cause := ck.NewError(ck.ErrorCode(e.error), C.GoString(e.reason), e.fatal != 0)
	switch {
	case !lasting(cause):
		return nil
	case e.topic == nil:
		return classify(cause)
	}
	p := kafka.Partition{Topic: C.GoString(e.topic), ID: int32(e.partition)}
	return fmt.Errorf("%s: %w", p, kafka.TopicRight("Read", p.Topic).Explain(classify(cause)))
}

func view(b C.kp_bytes) []byte {
	if b.size < 0 {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(b.data)), b.size)
}
