//go:build cgo

#include "poll.h"

#include <string.h>

static kp_bytes nullable(const void *data, size_t size) {
	return (kp_bytes){data, data ? (int64_t)size : -1};
}

static int add_header(kp_poll *poll, kp_header header) {
	if (poll->header_count == poll->header_capacity) {
		size_t capacity = 2 * poll->header_capacity + 64;
		kp_header *grown = realloc(poll->headers, capacity * sizeof(kp_header));
		if (!grown)
			return RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE;
		poll->headers = grown;
		poll->header_capacity = capacity;
	}
	poll->headers[poll->header_count++] = header;
	return 0;
}

// has_cut_name uses only public calls, which give a name up to its first NUL. A lookup by name
// compares whole names, so it finds fewer headers than seem to have that name if one of them is cut.
static int has_cut_name(const rd_kafka_headers_t *all, const kp_header *headers, size_t count) {
	for (size_t i = 0; i < count; i++) {
		size_t earlier = 0, size;
		const void *value;
		for (size_t j = 0; j < i; j++)
			earlier += !strcmp(headers[j].name.data, headers[i].name.data);
		if (rd_kafka_header_get(all, earlier, headers[i].name.data, &value, &size))
			return 1;
	}
	return 0;
}

// read_headers adds a record's headers to the poll and their sizes to *bytes, or returns an error.
static int read_headers(kp_poll *poll, kp_record *r, const rd_kafka_headers_t *all, size_t *bytes) {
	const char *name;
	const void *value;
	size_t name_size, value_size, first = poll->header_count;
	for (; !rd_kafka_header_get_all(all, r->header_count, &name, &value, &value_size); r->header_count++) {
		if (poll->name_size_offset)
			memcpy(&name_size, name - poll->name_size_offset, sizeof name_size);
		else
			name_size = strlen(name);
		int error = add_header(poll, (kp_header){{name, (int64_t)name_size}, nullable(value, value_size)});
		if (error)
			return error;
		*bytes += name_size + value_size;
	}
	if (!poll->name_size_offset && has_cut_name(all, poll->headers + first, r->header_count))
		return RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED;
	return 0;
}

int kp_check_headers(kp_poll *poll, size_t offset) {
	static const kp_header samples[] = {{{"a\0b", 3}, {"value", 5}}, {{"", 0}, {"v", 1}}, {{"longer\0name", 11}, {NULL, 0}}};
	enum { COUNT = sizeof samples / sizeof *samples };
	rd_kafka_headers_t *all = rd_kafka_headers_new(COUNT);
	for (int i = 0; i < COUNT; i++)
		rd_kafka_header_add(all, samples[i].name.data, samples[i].name.size, samples[i].value.data, samples[i].value.size);
	size_t bytes = 0;
	poll->name_size_offset = offset;
	int safe = !read_headers(poll, &(kp_record){0}, all, &bytes) && poll->header_count == COUNT;
	for (int i = 0; safe && i < COUNT; i++)
		safe = poll->headers[i].name.size == samples[i].name.size;
	if (!safe) {
		poll->name_size_offset = 0;
		safe = read_headers(poll, &(kp_record){0}, all, &bytes) == RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED;
	}
	poll->header_count = 0;
	rd_kafka_headers_destroy(all);
	return safe;
}

// read_record adds a record to the poll and its size to *bytes, and returns an error if it is not whole.
static int read_record(kp_poll *poll, rd_kafka_event_t *event, size_t *bytes) {
	const rd_kafka_message_t *m = rd_kafka_event_message_next(event);
	kp_record *r = &poll->records[poll->record_count++];
	*r = (kp_record){
		.event = event, .topic = m->rkt ? rd_kafka_topic_name(m->rkt) : "", .partition = m->partition, .offset = m->offset,
		.timestamp = rd_kafka_message_timestamp(m, NULL), .key = nullable(m->key, m->key_len), .value = nullable(m->payload, m->len),
	};
	*bytes += m->key_len + m->len;
	rd_kafka_headers_t *headers;
	int error = m->err ? m->err : rd_kafka_message_headers(m, &headers);
	if (!m->err && error == RD_KAFKA_RESP_ERR__NOENT) // it has no headers
		return 0;
	return error ? error : read_headers(poll, r, headers, bytes);
}

static void release(kp_poll *poll) {
	for (size_t i = 0; i < poll->record_count; i++)
		rd_kafka_event_destroy(poll->records[i].event);
	if (poll->other)
		rd_kafka_event_destroy(poll->other);
	poll->record_count = poll->header_count = poll->error = 0;
	poll->other = NULL;
}

void kp_poll_next(kp_poll *poll, rd_kafka_queue_t *queue, int timeout_ms) {
	release(poll);
	for (size_t bytes = 0; !poll->error && poll->record_count < KP_POLL_RECORDS && bytes < KP_POLL_BYTES; timeout_ms = 0) {
		rd_kafka_event_t *event = rd_kafka_queue_poll(queue, timeout_ms);
		if (!event || rd_kafka_event_type(event) != RD_KAFKA_EVENT_FETCH) {
			poll->other = event;
			return;
		}
		poll->error = read_record(poll, event, &bytes);
	}
}

void kp_poll_free(kp_poll *poll) {
	release(poll);
	free(poll->headers);
	free(poll);
}

int kp_start(rd_kafka_topic_t *topic, int32_t partition, int64_t offset, rd_kafka_queue_t *queue) {
	return rd_kafka_consume_start_queue(topic, partition, offset, queue) ? rd_kafka_last_error() : 0;
}

int kp_stop(rd_kafka_topic_t *topic, int32_t partition) {
	return rd_kafka_consume_stop(topic, partition) ? rd_kafka_last_error() : 0;
}
