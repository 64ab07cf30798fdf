//go:build cgo

#include "send.h"

// take returns the next piece of a buffer, or null for a size of -1.
static const char *take(const char **bytes, int64_t size) {
	if (size < 0)
		return NULL;
	*bytes += size;
	return *bytes - size;
}

static size_t length(int64_t size) { return size < 0 ? 0 : (size_t)size; }

int kp_produce(rd_kafka_t *client, const char *name, const kp_message *messages, size_t count,
	const char *bytes, const int64_t *header_sizes, kp_progress *done) {
	rd_kafka_topic_t *topic = rd_kafka_topic_new(client, name, NULL);
	if (!topic)
		return rd_kafka_last_error();
	int error = 0;
	while (done->messages < count && !error) {
		const kp_message *m = &messages[done->messages];
		const char *next = bytes + done->bytes;
		const char *key = take(&next, m->key_size), *value = take(&next, m->value_size);
		rd_kafka_headers_t *headers = m->header_count ? rd_kafka_headers_new(m->header_count) : NULL;
		for (int32_t i = 0; i < m->header_count; i++) {
			const int64_t *sizes = &header_sizes[done->header_sizes + 2 * i];
			const char *header = take(&next, sizes[0]), *content = take(&next, sizes[1]);
			rd_kafka_header_add(headers, header, sizes[0], content, length(sizes[1]));
		}
		error = rd_kafka_producev(client, RD_KAFKA_VTYPE_RKT, topic, RD_KAFKA_VTYPE_PARTITION, m->partition,
			RD_KAFKA_VTYPE_KEY, key, length(m->key_size), RD_KAFKA_VTYPE_VALUE, value, length(m->value_size),
			RD_KAFKA_VTYPE_TIMESTAMP, m->timestamp, RD_KAFKA_VTYPE_HEADERS, headers, RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,
			RD_KAFKA_VTYPE_OPAQUE, (void *)(intptr_t)m->line, RD_KAFKA_VTYPE_END);
		if (!error)
			*done = (kp_progress){done->messages + 1, next - bytes, done->header_sizes + 2 * m->header_count};
		else if (headers)
			rd_kafka_headers_destroy(headers);
	}
	rd_kafka_topic_destroy(topic);
	return error;
}

kp_report kp_read_reports(rd_kafka_event_t *event) {
	kp_report r = {0};
	for (const rd_kafka_message_t *m; (m = rd_kafka_event_message_next(event));) {
		if (!r.topic)
			r.topic = rd_kafka_topic_name(m->rkt);
		if (!m->err) {
			r.stored++;
			r.partition = m->partition;
			r.last_offset = m->offset;
		} else if (!r.failed++) {
			r.error = m->err;
			r.failed_partition = m->partition;
			r.failed_line = (intptr_t)m->_private;
		}
	}
	return r;
}
