//go:build cgo

package confluent

// #include "poll.h"
import "C"

import (
	"errors"
	"fmt"
	"time"
	"unsafe"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

// nameSizeOffset is the one private detail of librdkafka that is used: a header's name follows its
// size and a pointer. The public calls give a name only up to its first NUL.
const nameSizeOffset = C.sizeof_size_t + unsafe.Sizeof(uintptr(0))

var errCutName = errors.New("this version of librdkafka cannot give a header's name that holds a NUL; --client go can")

// A poller takes a consumer's records a batch at a time, without copying them.
type poller struct {
	handle handle
	state  *C.kp_poll

	fetches []kafka.Fetch
	records []stream.Record
	headers []stream.Header
}

// checkHeaders must come before the first poll. If the library does not keep the size of a header's name at
// that offset, only its public calls are used, and a name with a NUL is an error.
func (p *poller) checkHeaders(offset uintptr) error {
	if C.kp_check_headers(p.state, C.size_t(offset)) == 0 {
		return errCutName
	}
	if p.state.name_size_offset == 0 {
		p.handle.settings.Log.Warn("librdkafka's headers have an unknown layout, so a header name that holds a NUL will stop the read")
	}
	return nil
}

// poll returns fetches that are valid until the next call, and the error that ended them if librdkafka does not retry it.
func (p *poller) poll(wait time.Duration) ([]kafka.Fetch, error) {
	C.kp_poll_next(p.state, p.handle.queue, C.int(wait.Milliseconds()))
	records := p.state.records[:p.state.record_count]
	var err error
	if p.state.error != 0 {
		last := len(records) - 1
		records, err = records[:last], unreadable(&records[last], p.state.error)
	}
	p.addRecords(records)
	if p.state.other != nil {
		err = p.addEvent(p.state.other)
	}
	return p.fetches, err
}

func (p *poller) addRecords(records []C.kp_record) {
	p.fetches, p.records, p.headers = p.fetches[:0], p.records[:0], p.headers[:0]
	for _, h := range unsafe.Slice(p.state.headers, p.state.header_count) {
		p.headers = append(p.headers, stream.Header{Key: view(h.name), Value: view(h.value)})
	}
	headers := p.headers
	var topic *C.char
	var f *kafka.Fetch
	for i := range records {
		r := &records[i]
		if r.topic != topic || int32(r.partition) != f.Partition.ID {
			p.fetches = append(p.fetches, kafka.Fetch{Partition: partitionAt(r.topic, r.partition)})
			topic, f = r.topic, &p.fetches[len(p.fetches)-1]
		}
		p.records = append(p.records, stream.Record{
			Topic: f.Partition.Topic, Partition: f.Partition.ID, Offset: int64(r.offset), Timestamp: int64(r.timestamp),
			Key: view(r.key), Headers: headers[:r.header_count], Value: view(r.value),
		})
		headers = headers[r.header_count:]
		f.Records, f.Next = p.records[len(p.records)-len(f.Records)-1:], int64(r.offset)+1
	}
}

// addEvent takes an event that is no record. The end of a partition's log becomes a fetch without records.
func (p *poller) addEvent(event *C.rd_kafka_event_t) error {
	cause, isError := p.handle.serveEvent(event)
	if !isError || !isPermanent(cause) {
		return nil
	}
	at := C.rd_kafka_event_topic_partition(event)
	if at == nil {
		return classify(cause)
	}
	defer C.rd_kafka_topic_partition_destroy(at)
	partition := partitionAt(at.topic, at.partition)
	if cause.Code() != ck.ErrPartitionEOF {
		return fmt.Errorf("%s: %w", partition, kafka.TopicRight("Read", partition.Topic).Explain(classify(cause)))
	}
	if at.offset != 0 { // the end of an empty log is no progress
		p.fetches = append(p.fetches, kafka.Fetch{Partition: partition, Next: int64(at.offset)})
	}
	return nil
}

func unreadable(r *C.kp_record, code C.int) error {
	cause := errCutName
	if code != C.RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED {
		cause = classify(errorOf(code))
	}
	return fmt.Errorf("%s offset %d: %w", partitionAt(r.topic, r.partition), r.offset, cause)
}

func view(b C.kp_bytes) []byte {
	if b.size < 0 {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(b.data)), b.size)
}
