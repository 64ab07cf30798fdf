// The binding crosses into C several times for each record, and allocates each time. These two
// calls cross once for a batch. Everything else about a client stays with the binding.

#include <stddef.h>
#include <stdint.h>

// A size of -1 is a null key, value or header value.
typedef struct {
	const char *data;
	int64_t size;
} kp_bytes;

typedef struct {
	kp_bytes name, value;
} kp_header;

enum kp_kind { KP_RECORD, KP_ERROR, KP_TOKEN_WANTED, KP_OTHER };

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
	const char *reason;
} kp_event;

enum { KP_POLL_EVENTS = 1024, KP_POLL_BYTES = 1 << 20 };

// A kp_poll holds the events of one poll, and the headers of all its records in order.
typedef struct {
	kp_event events[KP_POLL_EVENTS];
	size_t event_count;
	kp_header *headers;
	size_t header_count, header_room;
} kp_poll;

// kp_poll_next releases the last poll's events, waits for one more, and takes what else has come.
void kp_poll_next(kp_poll *poll, void *queue, int timeout_ms);
void kp_poll_free(kp_poll *poll);

// A kp_message holds only sizes. Its key, its value and its headers' names and values follow each
// other in one buffer, and the sizes of those names and values in another.
typedef struct {
	int32_t partition, header_count;
	int64_t timestamp, key_size, value_size;
} kp_message;

// kp_produce queues copies of one topic's messages, and waits while the queue is full. It returns
// how many it queued; if that is not all, *error says why.
size_t kp_produce(void *client, const char *topic, const kp_message *messages, size_t count,
	const char *bytes, const int64_t *header_sizes, int *error);
