//go:build cgo

package confluent

// #include "library.h"
import "C"

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"time"
	"unsafe"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"kpipe/internal/kafka"
)

// A handle is librdkafka's own producer or consumer. The binding's make a Go value of each record
// and delivery report, which is slow, and its consumer needs a group.
type handle struct{ client, queue unsafe.Pointer }

// A reason is room for librdkafka to say why a call failed.
type reason [512]C.char

func (r *reason) err() error { return errors.New(C.GoString(&r[0])) }

// cString leaves the freeing to the collector. librdkafka copies the strings that it keeps.
func cString(s string) *C.char { return (*C.char)(unsafe.Pointer(&append([]byte(s), 0)[0])) }

func errorOf(code C.int) error {
	return ck.NewError(ck.ErrorCode(code), ck.ErrorCode(code).String(), false)
}

func newProducerHandle(properties ck.ConfigMap) (handle, error) {
	return newHandle(C.TYPE_PRODUCER, properties)
}

func newHandle(kind C.int, properties ck.ConfigMap) (handle, error) {
	var why reason
	conf := C.rd_kafka_conf_new()
	for name, value := range properties {
		if C.rd_kafka_conf_set(conf, cString(name), cString(fmt.Sprint(value)), &why[0], C.size_t(len(why))) != 0 {
			C.rd_kafka_conf_destroy(conf)
			return handle{}, why.err()
		}
	}
	C.rd_kafka_conf_set_events(conf, C.EVENT_DELIVERY|C.EVENT_LOG|C.EVENT_ERROR|C.EVENT_TOKEN_REFRESH)
	client := C.rd_kafka_new(kind, conf, &why[0], C.size_t(len(why)))
	if client == nil {
		C.rd_kafka_conf_destroy(conf)
		return handle{}, why.err()
	}
	C.rd_kafka_set_log_queue(client, nil) // the log joins the other events
	return handle{client, C.rd_kafka_queue_get_main(client)}, nil
}

func (h handle) SetOAuthBearerToken(t ck.OAuthBearerToken) error {
	var why reason
	expires := C.int64_t(t.Expiration.UnixMilli())
	if C.rd_kafka_oauthbearer_set_token(h.client, cString(t.TokenValue), expires, cString(t.Principal), nil, 0, &why[0], C.size_t(len(why))) != 0 {
		return why.err()
	}
	return nil
}

func (h handle) SetOAuthBearerTokenFailure(cause string) error {
	if code := C.rd_kafka_oauthbearer_set_token_failure(h.client, cString(cause)); code != 0 {
		return errorOf(code)
	}
	return nil
}

// reachBroker saves half a second. librdkafka drops its bootstrap connection at the first answer,
// finds no broker to ask for a producer id, and sleeps that long unless more metadata comes.
// Whatever is wrong will show when records are sent.
func (h handle) reachBroker() {
	for range 2 {
		var metadata *C.cluster_metadata
		if C.rd_kafka_metadata(h.client, 0, nil, &metadata, 500) == 0 { //nolint:gocritic // it judges the code that cgo generates
			C.rd_kafka_metadata_destroy(metadata)
		}
	}
}

// countPartitions updates what the client knows of a topic. It returns 0 if no broker tells within a second.
func (h handle) countPartitions(name string) int32 {
	topic := C.rd_kafka_topic_new(h.client, cString(name), nil)
	if topic == nil {
		return 0
	}
	defer C.rd_kafka_topic_destroy(topic)
	var metadata *C.cluster_metadata
	if C.rd_kafka_metadata(h.client, 0, topic, &metadata, 1000) != 0 { //nolint:gocritic // it judges the code that cgo generates
		return 0
	}
	defer C.rd_kafka_metadata_destroy(metadata)
	if metadata.topic_count == 0 {
		return 0
	}
	return int32(metadata.topics.partition_count)
}

// openConnection makes the client connect once more to one of the live brokers, provided that its
// connections are not sparse. It drops that connection by itself, as it does any bootstrap one.
func (h handle) openConnection() {
	var metadata *C.cluster_metadata
	if C.rd_kafka_metadata(h.client, 0, nil, &metadata, 1000) != 0 { //nolint:gocritic // it judges the code that cgo generates
		return
	}
	defer C.rd_kafka_metadata_destroy(metadata)
	if brokers := unsafe.Slice(metadata.brokers, metadata.broker_count); len(brokers) > 0 {
		b := brokers[rand.IntN(len(brokers))]
		C.rd_kafka_brokers_add(h.client, cString(net.JoinHostPort(C.GoString(b.host), strconv.Itoa(int(b.port)))))
	}
}

// setPaused stops or resumes sending to partitions.
func (h handle) setPaused(partitions []kafka.Partition, paused bool) {
	list := C.rd_kafka_topic_partition_list_new(C.int(len(partitions)))
	defer C.rd_kafka_topic_partition_list_destroy(list)
	for _, p := range partitions {
		C.rd_kafka_topic_partition_list_add(list, cString(p.Topic), C.int32_t(p.ID))
	}
	if paused {
		C.rd_kafka_pause_partitions(h.client, list)
		return
	}
	C.rd_kafka_resume_partitions(h.client, list)
	// Resuming does not wake the brokers' threads. A purge does, and without PurgeQueue or PurgeInFlight it drops nothing.
	C.rd_kafka_purge(h.client, C.int(ck.PurgeNonBlocking))
}

// purge fails the messages that have not been sent yet.
func (h handle) purge() { C.rd_kafka_purge(h.client, C.int(ck.PurgeQueue|ck.PurgeNonBlocking)) }

// nextEvent returns nil if none comes in time.
func (h handle) nextEvent(wait time.Duration) unsafe.Pointer {
	return C.rd_kafka_queue_poll(h.queue, C.int(wait.Milliseconds()))
}

func (h handle) destroy() {
	C.rd_kafka_queue_destroy(h.queue)
	C.rd_kafka_destroy(h.client)
}
