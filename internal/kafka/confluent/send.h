// The two loops of a producer that run once for each message.

#include "library.h"

// A kp_message holds only sizes, of which -1 is null. Its key, its value and its headers' names and
// values follow each other in one buffer, and the sizes of those names and values in another.
typedef struct {
	int32_t partition, header_count;
	int64_t line, timestamp, key_size, value_size;
} kp_message;

// A kp_progress says how much of the messages, the bytes and the header sizes has been queued.
typedef struct {
	size_t messages, bytes, header_sizes;
} kp_progress;

// kp_produce queues copies of one topic's messages, going on from *done. It stops at the first
// error, of which a full queue is one, and returns it.
int kp_produce(rd_kafka_t *client, const char *topic, const kp_message *messages, size_t count,
	const char *bytes, const int64_t *header_sizes, kp_progress *done);

// A kp_report sums up the delivery reports of one event. They are all for one topic, and those
// that succeeded are for one partition.
typedef struct {
	const char *topic;
	int64_t stored, last_offset;
	int32_t partition;

	int64_t failed;
	int error; // this and the next two are those of the first that failed
	int32_t failed_partition;
	int64_t failed_line;
} kp_report;

kp_report kp_read_reports(rd_kafka_event_t *event);
