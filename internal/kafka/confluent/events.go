//go:build cgo

package confluent

// #include "send.h"
import "C"

import (
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/kafka"
)

// serve deals with the events that have come, after waiting at most so long for one. Send and Flush
// call it themselves, so that a message is mostly freed by the thread that allocated it.
func (p *producer) serve(wait time.Duration) {
	p.serving.Lock()
	defer p.serving.Unlock()
	for event := p.handle.nextEvent(wait); event != nil; event = p.handle.nextEvent(0) {
		switch C.rd_kafka_event_type(event) {
		case C.EVENT_DELIVERY:
			p.count(C.kp_read_reports(event))
		case C.EVENT_TOKEN_REFRESH:
			authenticate(p.settings, p.handle)
		case C.EVENT_LOG:
			var facility, text *C.char
			var level C.int
			C.rd_kafka_event_log(event, &facility, &text, &level) //nolint:gocritic // it judges the code that cgo generates
			p.log(int(level), C.GoString(facility), C.GoString(text))
		case C.EVENT_ERROR:
			code, fatal := ck.ErrorCode(C.rd_kafka_event_error(event)), C.rd_kafka_event_error_is_fatal(event) != 0
			e := ck.NewError(code, C.GoString(C.rd_kafka_event_error_string(event)), fatal)
			if fatal || code == ck.ErrAuthentication && lasting(e) {
				p.Fail(classify(e))
			}
		}
		C.rd_kafka_event_destroy(event)
	}
}

func (p *producer) count(r C.kp_report) {
	topic := C.GoString(r.topic)
	if r.stored > 0 {
		partition := kafka.Partition{Topic: topic, ID: int32(r.partition)}
		p.Acknowledge(partition, int64(r.stored), int64(r.last_offset))
		p.backlog.remove(partition, int64(r.stored))
	}
	if r.failed > 0 {
		p.Fail(&kafka.DeliveryError{
			Partition: kafka.Partition{Topic: topic, ID: int32(r.failed_partition)}, Line: int64(r.failed_line), Err: classify(errorOf(r.error)),
		})
	}
	p.unanswered.Add(-int64(r.stored + r.failed)) // last, so that Flush cannot miss the failure
}

// attend serves the events that come while nothing is being sent, until the producer is closed.
func (p *producer) attend() {
	for tick := time.Tick(50 * time.Millisecond); ; {
		select {
		case <-tick:
			p.serve(0)
		case <-p.closed:
			return
		}
	}
}
