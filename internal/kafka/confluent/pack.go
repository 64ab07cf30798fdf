//go:build cgo

package confluent

// #include "send.h"
import "C"

import (
	"unsafe"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/kafka"
)

var errQueueFull = errorOf(C.int(ck.ErrQueueFull))

// A packedBatch is messages of one topic laid out without pointers, which is how Go may pass them to C.
type packedBatch struct {
	topic       *C.char
	order       []int32 // of the caller's messages
	messages    []C.kp_message
	bytes       []byte
	headerSizes []C.int64_t
	done        C.kp_progress
}

func (p *packedBatch) add(b []byte) C.int64_t {
	if b == nil {
		return -1
	}
	p.bytes = append(p.bytes, b...)
	return C.int64_t(len(b))
}

func (p *packedBatch) fill(messages []kafka.Message) {
	*p = packedBatch{
		topic: cString(messages[0].Topic), order: kafka.ByPartition(p.order, messages),
		messages: p.messages[:0], bytes: p.bytes[:0], headerSizes: p.headerSizes[:0],
	}
	for _, i := range p.order {
		m := &messages[i]
		p.messages = append(p.messages, C.kp_message{
			partition: C.int32_t(m.Partition), header_count: C.int32_t(len(m.Headers)), line: C.int64_t(m.Line),
			timestamp: C.int64_t(m.Timestamp), key_size: p.add(m.Key), value_size: p.add(m.Value),
		})
		for _, h := range m.Headers {
			p.headerSizes = append(p.headerSizes, max(p.add(h.Key), 0), p.add(h.Value))
		}
	}
	p.bytes = append(p.bytes, 0) // so that an empty value still has an address, and is not taken for null
}

// addTo counts the messages of each partition.
func (p *packedBatch) addTo(b *backlog, topic string) {
	for rest := p.messages; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].partition == rest[0].partition {
			n++
		}
		b.add(kafka.Partition{Topic: topic, ID: int32(rest[0].partition)}, int64(n))
		rest = rest[n:]
	}
}

// next is the index of the first message that has not been queued.
func (p *packedBatch) next() int32 { return p.order[p.done.messages] }

// produce queues the messages that are left, until one cannot be. It returns how many it queued.
func (p *packedBatch) produce(h handle) (int, error) {
	done := p.done
	code := C.kp_produce(h.client, p.topic, &p.messages[0], C.size_t(len(p.messages)),
		(*C.char)(unsafe.Pointer(&p.bytes[0])), unsafe.SliceData(p.headerSizes), &done)
	queued := int(done.messages - p.done.messages)
	p.done = done
	if code != 0 {
		return queued, errorOf(code)
	}
	return queued, nil
}
