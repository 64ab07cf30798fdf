//go:build cgo

#include "batch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

// The part of librdkafka's stable C interface that is used here. The binding links the library,
// but keeps its header where no other package can include it.

typedef struct {
	int error;
	void *topic;
	int32_t partition;
	void *value;
	size_t value_size;
	void *key;
	size_t key_size;
	int64_t offset;
} message;

typedef struct {
	char *topic;
	int32_t partition;
	int64_t offset;
} topic_partition;

// This one is private to the library, whose interface gives a header's name only up to its first NUL.
typedef struct {
	size_t name_size;
	char *value;
	char name[1];
} header_tail;

enum { EVENT_FETCH = 0x2, EVENT_ERROR = 0x8, EVENT_TOKEN_REFRESH = 0x100 };
enum { ARG_END = 0, ARG_TOPIC = 2, ARG_PARTITION, ARG_VALUE, ARG_KEY, ARG_FLAGS = 7, ARG_TIMESTAMP, ARG_HEADERS = 10 };
enum { FLAG_COPY = 0x2, FLAG_BLOCK = 0x4 };
enum { ERROR_NO_ENTRY = -156 };

void *rd_kafka_queue_poll(void *queue, int timeout_ms);
int rd_kafka_event_type(const void *event);
const message *rd_kafka_event_message_next(void *event);
int rd_kafka_event_error(void *event);
int rd_kafka_event_error_is_fatal(void *event);
const char *rd_kafka_event_error_string(void *event);
topic_partition *rd_kafka_event_topic_partition(void *event);
void rd_kafka_event_destroy(void *event);
void rd_kafka_topic_partition_destroy(topic_partition *partition);
const char *rd_kafka_err2str(int error);
int rd_kafka_last_error(void);
int64_t rd_kafka_message_timestamp(const message *m, int *type);
int rd_kafka_message_headers(const message *m, void **headers);
int rd_kafka_header_get_all(const void *headers, size_t index, const char **name, const void **value, size_t *size);
void *rd_kafka_headers_new(size_t room);
int rd_kafka_header_add(void *headers, const char *name, ssize_t name_size, const void *value, ssize_t value_size);
void rd_kafka_headers_destroy(void *headers);
void *rd_kafka_topic_new(void *client, const char *name, void *conf);
const char *rd_kafka_topic_name(const void *topic);
void rd_kafka_topic_destroy(void *topic);
int rd_kafka_producev(void *client, ...);

static kp_bytes nullable(const void *data, size_t size) {
	return (kp_bytes){data, data ? (int64_t)size : -1};
}

static void add_header(kp_poll *poll, kp_header header) {
	if (poll->header_count == poll->header_room) {
		poll->header_room = 2 * poll->header_room + 64;
		if (!(poll->headers = realloc(poll->headers, poll->header_room * sizeof(kp_header))))
			abort();
	}
	poll->headers[poll->header_count++] = header;
}

// read_record returns about how many bytes the record holds.
static size_t read_record(kp_poll *poll, kp_event *e) {
	const message *m = rd_kafka_event_message_next(e->owner);
	void *headers = NULL;
	e->error = m->error ? m->error : rd_kafka_message_headers(m, &headers);
	if (m->error || (e->error && e->error != ERROR_NO_ENTRY)) {
		e->kind = KP_ERROR;
		e->reason = rd_kafka_err2str(e->error);
		return 0;
	}
	e->kind = KP_RECORD;
	e->topic = rd_kafka_topic_name(m->topic);
	e->partition = m->partition;
	e->offset = m->offset;
	e->timestamp = rd_kafka_message_timestamp(m, NULL);
	e->key = nullable(m->key, m->key_size);
	e->value = nullable(m->value, m->value_size);

	size_t total = m->key_size + m->value_size, size;
	const char *name;
	const void *value;
	for (; headers && !rd_kafka_header_get_all(headers, e->header_count, &name, &value, &size); e->header_count++) {
		const header_tail *header = (const header_tail *)(name - offsetof(header_tail, name));
		if (header->value != value) // its layout has changed
			abort();
		add_header(poll, (kp_header){{name, (int64_t)header->name_size}, nullable(value, size)});
		total += size;
	}
	return total;
}

static void read_error(kp_event *e) {
	e->kind = KP_ERROR;
	e->error = rd_kafka_event_error(e->owner);
	e->fatal = rd_kafka_event_error_is_fatal(e->owner);
	e->reason = rd_kafka_event_error_string(e->owner);
	topic_partition *at = rd_kafka_event_topic_partition(e->owner);
	if (at) {
		e->topic = strdup(at->topic);
		e->partition = at->partition;
		e->offset = at->offset;
		rd_kafka_topic_partition_destroy(at);
	}
}

static void release(kp_poll *poll) {
	for (size_t i = 0; i < poll->event_count; i++) {
		if (poll->events[i].kind == KP_ERROR)
			free((void *)poll->events[i].topic);
		rd_kafka_event_destroy(poll->events[i].owner);
	}
	poll->event_count = poll->header_count = 0;
}

void kp_poll_next(kp_poll *poll, void *queue, int timeout_ms) {
	release(poll);
	for (size_t total = 0; poll->event_count < KP_POLL_EVENTS && total < KP_POLL_BYTES; timeout_ms = 0) {
		void *owner = rd_kafka_queue_poll(queue, timeout_ms);
		if (!owner)
			return;
		kp_event *e = &poll->events[poll->event_count++];
		*e = (kp_event){.owner = owner, .kind = KP_OTHER};
		switch (rd_kafka_event_type(owner)) {
		case EVENT_FETCH:
			total += read_record(poll, e);
			break;
		case EVENT_ERROR:
			read_error(e);
			break;
		case EVENT_TOKEN_REFRESH:
			e->kind = KP_TOKEN_WANTED;
		}
		// Records that follow an error must not be handed over before it has been dealt with.
		if (e->kind == KP_ERROR)
			return;
	}
}

void kp_poll_free(kp_poll *poll) {
	release(poll);
	free(poll->headers);
	free(poll);
}

// take returns the next piece of a buffer, or null for a size of -1.
static const char *take(const char **bytes, int64_t size) {
	if (size < 0)
		return NULL;
	*bytes += size;
	return *bytes - size;
}

static size_t length(int64_t size) { return size < 0 ? 0 : (size_t)size; }

size_t kp_produce(void *client, const char *name, const kp_message *messages, size_t count,
	const char *bytes, const int64_t *header_sizes, int *error) {
	void *topic = rd_kafka_topic_new(client, name, NULL);
	if (!topic) {
		*error = rd_kafka_last_error();
		return 0;
	}
	size_t queued = 0;
	for (*error = 0; queued < count && !*error; queued += !*error) {
		const kp_message *m = &messages[queued];
		const char *key = take(&bytes, m->key_size), *value = take(&bytes, m->value_size);
		void *headers = m->header_count ? rd_kafka_headers_new(m->header_count) : NULL;
		for (int32_t i = 0; i < m->header_count; i++, header_sizes += 2) {
			const char *header = take(&bytes, header_sizes[0]), *content = take(&bytes, header_sizes[1]);
			rd_kafka_header_add(headers, header, header_sizes[0], content, length(header_sizes[1]));
		}
		*error = rd_kafka_producev(client, ARG_TOPIC, topic, ARG_PARTITION, m->partition, ARG_FLAGS, FLAG_COPY | FLAG_BLOCK,
			ARG_KEY, key, length(m->key_size), ARG_VALUE, value, length(m->value_size),
			ARG_TIMESTAMP, m->timestamp, ARG_HEADERS, headers, ARG_END);
		if (*error && headers)
			rd_kafka_headers_destroy(headers);
	}
	rd_kafka_topic_destroy(topic);
	return queued;
}
