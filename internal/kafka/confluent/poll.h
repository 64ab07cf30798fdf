// The binding crosses into C several times for each record that it consumes, and allocates each
// time. This crosses once for a batch.

#include <stddef.h>

#include "library.h"

// A size of -1 is a null key, value or header value.
typedef struct {
	const char *data;
	int64_t size;
} kp_bytes;

typedef struct {
	kp_bytes name, value;
} kp_header;

enum kp_kind { KP_RECORD, KP_ERROR, KP_TOKEN_WANTED, KP_LOG, KP_OTHER };

// A kp_event points into librdkafka's memory.
typedef struct {
	void *owner;
	enum kp_kind kind;
	const char *topic; // null for an error that concerns no partition
	int32_t partition;
	int64_t offset, timestamp;
	kp_bytes key, value;
	size_t header_count;
	int error, fatal;
	const char *reason; // or the text of a log line
	const char *facility;
	int level;
} kp_event;

enum { KP_POLL_EVENTS = 1024, KP_POLL_BYTES = 1 << 20 };

// A kp_poll holds the events of one poll, and the headers of all its records in order.
typedef struct {
	kp_event events[KP_POLL_EVENTS];
	size_t event_count;
	kp_header *headers;
	size_t header_count, header_room;
} kp_poll;

// These return an error code. librdkafka keeps that for each thread, so it must be read in the same call.
int kp_start(void *topic, int32_t partition, int64_t offset, void *queue);
int kp_stop(void *topic, int32_t partition);

// kp_poll_next releases the last poll's events, waits for one more, and takes what else has come.
void kp_poll_next(kp_poll *poll, void *queue, int timeout_ms);
void kp_poll_free(kp_poll *poll);
