// The part of librdkafka's stable C interface that is used here. The binding links the library,
// but keeps its header where no other package can include it.

#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <sys/types.h>

typedef struct {
	int error;
	void *topic;
	int32_t partition;
	void *value;
	size_t value_size;
	void *key;
	size_t key_size;
	int64_t offset;
	void *opaque;
} message;

typedef struct {
	char *topic;
	int32_t partition;
	int64_t offset;
	void *metadata;
	size_t metadata_size;
} topic_partition;

typedef struct {
	char *topic;
	int partition_count;
} topic_metadata;

typedef struct {
	int32_t id;
	char *host;
	int port;
} broker_metadata;

typedef struct {
	int broker_count;
	broker_metadata *brokers;
	int topic_count;
	topic_metadata *topics;
} cluster_metadata;

enum { TYPE_PRODUCER = 0, TYPE_CONSUMER = 1 };
enum { EVENT_DELIVERY = 0x1, EVENT_FETCH = 0x2, EVENT_LOG = 0x4, EVENT_ERROR = 0x8, EVENT_TOKEN_REFRESH = 0x100 };
enum { ARG_END = 0, ARG_TOPIC = 2, ARG_PARTITION, ARG_VALUE, ARG_KEY, ARG_OPAQUE, ARG_FLAGS, ARG_TIMESTAMP, ARG_HEADERS = 10 };
enum { FLAG_COPY = 0x2 };
enum { ERROR_NO_ENTRY = -156 };

// Clients.
void *rd_kafka_conf_new(void);
int rd_kafka_conf_set(void *conf, const char *name, const char *value, char *reason, size_t room);
void rd_kafka_conf_set_events(void *conf, int events);
void rd_kafka_conf_destroy(void *conf);
void *rd_kafka_new(int type, void *conf, char *reason, size_t room);
void rd_kafka_destroy(void *client);
int rd_kafka_set_log_queue(void *client, void *queue);
int rd_kafka_brokers_add(void *client, const char *addresses);
int rd_kafka_metadata(void *client, int all_topics, void *topic, const cluster_metadata **metadata, int timeout_ms);
void rd_kafka_metadata_destroy(const cluster_metadata *metadata);
int rd_kafka_oauthbearer_set_token(void *client, const char *token, int64_t expires_ms, const char *principal,
	const char **extensions, size_t extension_count, char *reason, size_t room);
int rd_kafka_oauthbearer_set_token_failure(void *client, const char *reason);

// Events.
void *rd_kafka_queue_get_main(void *client);
void *rd_kafka_queue_poll(void *queue, int timeout_ms);
void rd_kafka_queue_destroy(void *queue);
int rd_kafka_event_type(const void *event);
const message *rd_kafka_event_message_next(void *event);
int rd_kafka_event_log(void *event, const char **facility, const char **text, int *level);
int rd_kafka_event_error(void *event);
int rd_kafka_event_error_is_fatal(void *event);
const char *rd_kafka_event_error_string(void *event);
topic_partition *rd_kafka_event_topic_partition(void *event);
void rd_kafka_event_destroy(void *event);

// Errors.
const char *rd_kafka_err2str(int error);
int rd_kafka_last_error(void);
int rd_kafka_error_code(const void *error);
const char *rd_kafka_error_string(const void *error);
int rd_kafka_error_is_fatal(const void *error);
int rd_kafka_error_is_retriable(const void *error);
void rd_kafka_error_destroy(void *error);

// Messages.
int64_t rd_kafka_message_timestamp(const message *m, int *type);
int rd_kafka_message_headers(const message *m, void **headers);
int rd_kafka_header_get_all(const void *headers, size_t index, const char **name, const void **value, size_t *size);
void *rd_kafka_headers_new(size_t room);
int rd_kafka_header_add(void *headers, const char *name, ssize_t name_size, const void *value, ssize_t value_size);
void rd_kafka_headers_destroy(void *headers);
int rd_kafka_producev(void *client, ...);
int rd_kafka_purge(void *client, int flags);

// Topics and partitions.
void *rd_kafka_topic_new(void *client, const char *name, void *conf);
const char *rd_kafka_topic_name(const void *topic);
void rd_kafka_topic_destroy(void *topic);
void rd_kafka_topic_partition_destroy(topic_partition *partition);
void *rd_kafka_topic_partition_list_new(int room);
topic_partition *rd_kafka_topic_partition_list_add(void *list, const char *topic, int32_t partition);
void rd_kafka_topic_partition_list_destroy(void *list);
int rd_kafka_pause_partitions(void *client, void *list);
int rd_kafka_resume_partitions(void *client, void *list);

// Consuming without a group. These return -1 and set the last error.
int rd_kafka_consume_start_queue(void *topic, int32_t partition, int64_t offset, void *queue);
int rd_kafka_consume_stop(void *topic, int32_t partition);

// Transactions. These return an error, or null.
void *rd_kafka_init_transactions(void *client, int timeout_ms);
void *rd_kafka_begin_transaction(void *client);
void *rd_kafka_send_offsets_to_transaction(void *client, const void *list, const void *group, int timeout_ms);
void *rd_kafka_commit_transaction(void *client, int timeout_ms);
void *rd_kafka_abort_transaction(void *client, int timeout_ms);
void *rd_kafka_consumer_group_metadata_new(const char *group);
void rd_kafka_consumer_group_metadata_destroy(void *group);
