// The binding calls into C several times for each record that it consumes, and allocates each
// time. This takes one call for a batch.

#include "library.h"

// A size of -1 is a null key, value or header value.
typedef struct {
	const char *data;
	int64_t size;
} kp_bytes;

typedef struct {
	kp_bytes name, value;
} kp_header;

// A kp_record points into the memory of its event.
typedef struct {
	rd_kafka_event_t *event;
	const char *topic;
	int32_t partition;
	int64_t offset, timestamp;
	kp_bytes key, value;
	size_t header_count;
} kp_record;

enum { KP_POLL_RECORDS = 1024, KP_POLL_BYTES = 1 << 20 };

// A kp_poll holds the records of one poll, and all their headers in order.
typedef struct {
	kp_record records[KP_POLL_RECORDS];
	kp_header *headers;
	size_t record_count, header_count, header_capacity;
	int error;               // why the last record could not be read
	rd_kafka_event_t *other; // an event that is no record, and came after them
	size_t name_size_offset; // how far before a header's name its size is; 0 to use only public calls
} kp_poll;

// kp_check_headers sets name_size_offset to offset if sample headers bear that out, and else to 0.
// It returns false if a name with a NUL would be cut short without an error even so.
int kp_check_headers(kp_poll *poll, size_t offset);

// kp_poll_next releases the last poll's events, waits for one more, and takes what else has come.
// It stops at an error or another event, which must be handled before any later record.
void kp_poll_next(kp_poll *poll, rd_kafka_queue_t *queue, int timeout_ms);
void kp_poll_free(kp_poll *poll);

// These return an error code. librdkafka keeps that for each thread, so it must be read in the same call.
int kp_start(rd_kafka_topic_t *topic, int32_t partition, int64_t offset, rd_kafka_queue_t *queue);
int kp_stop(rd_kafka_topic_t *topic, int32_t partition);
