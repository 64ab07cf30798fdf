//go:build cgo

package confluent

// #include "library.h"
import "C"

import (
	"context"
	"time"
	"unsafe"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/kafka"
)

// retry repeats a transactional call for as long as librdkafka says it may be, within the delivery timeout.
func (p *producer) retry(ctx context.Context, call func(timeout C.int) (failure unsafe.Pointer)) error {
	ctx, cancel := context.WithTimeout(ctx, p.settings.DeliveryTimeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	for ; ; p.serve(patience) {
		failure := call(C.int(max(time.Until(deadline).Milliseconds(), 0)))
		if failure == nil {
			return nil
		}
		err := ck.NewError(ck.ErrorCode(C.rd_kafka_error_code(failure)), C.GoString(C.rd_kafka_error_string(failure)), C.rd_kafka_error_is_fatal(failure) != 0)
		again := C.rd_kafka_error_is_retriable(failure) != 0
		C.rd_kafka_error_destroy(failure)
		if !again || ctx.Err() != nil {
			return classify(err)
		}
	}
}

func (p *producer) fence() error {
	return p.retry(context.Background(), func(timeout C.int) unsafe.Pointer { return C.rd_kafka_init_transactions(p.handle.client, timeout) })
}

func (p *producer) Begin() error {
	return p.retry(context.Background(), func(C.int) unsafe.Pointer { return C.rd_kafka_begin_transaction(p.handle.client) })
}

func (p *producer) AddOffsets(ctx context.Context, group string, offsets kafka.Offsets) error {
	list := C.rd_kafka_topic_partition_list_new(C.int(len(offsets)))
	defer C.rd_kafka_topic_partition_list_destroy(list)
	for partition, offset := range offsets {
		C.rd_kafka_topic_partition_list_add(list, cString(partition.Topic), C.int32_t(partition.ID)).offset = C.int64_t(offset)
	}
	outsider := C.rd_kafka_consumer_group_metadata_new(cString(group)) // it has no generation, as we are no member
	defer C.rd_kafka_consumer_group_metadata_destroy(outsider)
	return p.retry(ctx, func(timeout C.int) unsafe.Pointer {
		return C.rd_kafka_send_offsets_to_transaction(p.handle.client, list, outsider, timeout)
	})
}

func (p *producer) Commit(ctx context.Context) error {
	return p.retry(ctx, func(timeout C.int) unsafe.Pointer { return C.rd_kafka_commit_transaction(p.handle.client, timeout) })
}

func (p *producer) Abort(ctx context.Context) error {
	return p.retry(ctx, func(timeout C.int) unsafe.Pointer { return C.rd_kafka_abort_transaction(p.handle.client, timeout) })
}
