package kafkasink

import (
	"fmt"
	"math/bits"

	"kpipe/internal/kafka"
	"kpipe/internal/kafka/connect"
	"kpipe/internal/stream"
)

// sizeLimits are the producer's limits on the batchSize of a record.
type sizeLimits struct {
	maxBatchBytes int
	oversizeBytes int // for a topic whose own limit is left to the broker; 0 if none is
	reservedBytes int // what the client keeps of both for itself
}

func newSizeLimits(cluster *connect.Cluster, batchBytes int, sendOversize bool) sizeLimits {
	l := sizeLimits{maxBatchBytes: min(max(batchBytes, 1024), stream.MaxLine)} // the range that both clients take
	if sendOversize {
		l.oversizeBytes = kafka.ProducerOptions{MaxBatchBytes: l.maxBatchBytes}.OversizeBytes(cluster.Settings.QueueBytes())
	}
	if cluster.Client == "go" {
		l.reservedBytes = 4 // it counts the length that comes before a batch
	}
	return l
}

func (l sizeLimits) leftToBroker(t *topic) bool { return t.limitedBy == "" && l.oversizeBytes > 0 }

// recordLimit returns the largest batchSize that is sent to a topic.
func (l sizeLimits) recordLimit(t *topic) int {
	if l.leftToBroker(t) {
		return l.oversizeBytes - l.reservedBytes
	}
	return min(t.maxBytes, l.maxBatchBytes-l.reservedBytes)
}

func (l sizeLimits) tooLarge(size int, t *topic) error {
	limit := l.recordLimit(t)
	switch {
	case size > t.maxBytes && t.limitedBy != "":
		return fmt.Errorf("the record takes %d bytes, and %s of topic %s is %d", size, t.limitedBy, t.Name, t.maxBytes)
	case size <= limit+l.reservedBytes:
		return fmt.Errorf("the record takes %d bytes, and the go client stops at %d; --client librdkafka can write it", size, limit)
	case t.limitedBy == "":
		return fmt.Errorf("the record takes %d bytes, and this producer sends at most %d, since it cannot read the limit of topic %s; -X message.max.bytes=N would give it",
			size, limit+l.reservedBytes, t.Name)
	}
	return fmt.Errorf("the record takes %d bytes, and this producer sends at most %d; -X message.max.bytes=N would change that", size, l.maxBatchBytes)
}

// batchSize returns the size of a batch that holds only this record, which is what max.message.bytes limits.
func batchSize(r *stream.Record) int {
	const batchHeader, attributesAndDeltas = 61, 3
	n := attributesAndDeltas + sized(len(r.Key)) + sized(len(r.Value)) + varintSize(len(r.Headers))
	for _, h := range r.Headers {
		n += sized(len(h.Key)) + sized(len(h.Value))
	}
	return batchHeader + sized(n)
}

func sized(n int) int { return varintSize(n) + n }

func varintSize(n int) int { return (bits.Len(uint(n)<<1|1) + 6) / 7 }
