//go:build cgo

package confluent

// #include "library.h"
import "C"

import (
	"context"
	"fmt"
	"time"
	"unsafe"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/kafka"
)

// retry repeats a transactional call for as long as librdkafka says it may be, within the delivery timeout.
func (p *producer) retry(ctx context.Context, call func(timeout C.int) *C.rd_kafka_error_t) error {
	deadline := time.Now().Add(p.settings.DeliveryTimeout)
	return p.blocking(ctx, func() error {
		for ; ; time.Sleep(pollInterval) {
			failure := call(C.int(max(time.Until(deadline).Milliseconds(), 0)))
			if failure == nil {
				return nil
			}
			err := ck.NewError(ck.ErrorCode(C.rd_kafka_error_code(failure)), C.GoString(C.rd_kafka_error_string(failure)), C.rd_kafka_error_is_fatal(failure) != 0)
			again := C.rd_kafka_error_is_retriable(failure) != 0
			C.rd_kafka_error_destroy(failure)
			switch {
			case !again:
				return classify(err)
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case time.Now().After(deadline):
				return fmt.Errorf("%w as they should within %v: %w", kafka.ErrUnreachable, p.settings.DeliveryTimeout, classify(err))
			}
		}
	})
}

func (p *producer) fence(ctx context.Context) error {
	return p.retry(ctx, func(timeout C.int) *C.rd_kafka_error_t { return C.rd_kafka_init_transactions(p.handle.client, timeout) })
}

func (p *producer) Begin(ctx context.Context) error {
	return p.retry(ctx, func(C.int) *C.rd_kafka_error_t { return C.rd_kafka_begin_transaction(p.handle.client) })
}

func (p *producer) AddOffset(ctx context.Context, group string, partition kafka.Partition, offset kafka.GroupOffset) error {
	returned := make(chan struct{})
	defer close(returned)
	p.users.Go(func() { p.findCoordinator(returned) })
	// The arguments are made and freed inside the call, which may outlive this one.
	return p.retry(ctx, func(timeout C.int) *C.rd_kafka_error_t {
		list := C.rd_kafka_topic_partition_list_new(1)
		defer C.rd_kafka_topic_partition_list_destroy(list) // and the metadata with it
		entry := C.rd_kafka_topic_partition_list_add(list, cString(partition.Topic), C.int32_t(partition.ID))
		entry.offset = C.int64_t(offset.Offset)
		entry.metadata, entry.metadata_size = unsafe.Pointer(C.CString(offset.Metadata)), C.size_t(len(offset.Metadata))
		groupMetadata := C.rd_kafka_consumer_group_metadata_new(cString(group)) // it has no generation, as we are no member
		defer C.rd_kafka_consumer_group_metadata_destroy(groupMetadata)
		return C.rd_kafka_send_offsets_to_transaction(p.handle.client, list, groupMetadata, timeout)
	})
}

// findCoordinator keeps librdkafka looking for a group's coordinator until a call has returned. If the
// last one has left the cluster, it looks for another only when some connection opens or closes.
func (p *producer) findCoordinator(returned <-chan struct{}) {
	for {
		select {
		case <-returned:
			return
		case <-time.After(time.Second):
			p.handle.openConnection()
		}
	}
}

func (p *producer) Commit(ctx context.Context) error {
	return p.retry(ctx, func(timeout C.int) *C.rd_kafka_error_t {
		return C.rd_kafka_commit_transaction(p.handle.client, timeout)
	})
}

func (p *producer) Abort(ctx context.Context) error {
	return p.retry(ctx, func(timeout C.int) *C.rd_kafka_error_t { return C.rd_kafka_abort_transaction(p.handle.client, timeout) })
}
