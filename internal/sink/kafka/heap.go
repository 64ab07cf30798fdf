package kafkasink

import (
	"runtime/debug"

	"kpipe/internal/kafka"
	"kpipe/internal/kafka/config"
)

// limitHeap makes the collector work sooner where it would otherwise let the heap pass twelve times
// the producer's queue, as it does with many cores. A queue that the user has sized is left alone.
func limitHeap(s *config.Settings, maxBatchBytes int) {
	if s.QueueBytes() != 0 || s.Tuning(config.Producer)["queue.buffering.max.messages"] != 0 {
		return
	}
	limit := 12 * int64(kafka.ProducerOptions{MaxBatchBytes: maxBatchBytes}.QueueBytes(0))
	debug.SetMemoryLimit(min(limit, debug.SetMemoryLimit(-1))) // GOMEMLIMIT may be lower
}
