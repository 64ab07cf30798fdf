//go:build cgo

#include "poll.h"

#include <string.h>

// This layout is private to the library, whose interface gives a header's name only up to its first NUL.
typedef struct {
	size_t name_size;
	char *value;
	char name[1];
} header_tail;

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

int kp_start(void *topic, int32_t partition, int64_t offset, void *queue) {
	return rd_kafka_consume_start_queue(topic, partition, offset, queue) ? rd_kafka_last_error() : 0;
}

int kp_stop(void *topic, int32_t partition) {
	return rd_kafka_consume_stop(topic, partition) ? rd_kafka_last_error() : 0;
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
		case EVENT_LOG:
			e->kind = KP_LOG;
			rd_kafka_event_log(owner, &e->facility, &e->reason, &e->level);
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
