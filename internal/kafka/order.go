package kafka

// ByPartition returns the indexes of messages, in dst's memory, with those of a partition together
// and in their order. A client goes through a partition's messages several times, which is much
// faster if it has been given them side by side.
func ByPartition(dst []int32, messages []Message) []int32 {
	const buckets = 64 // partitions that share one are only mixed
	var next [buckets + 1]int32
	for i := range messages {
		next[uint32(messages[i].Partition)%buckets+1]++
	}
	for b := range buckets {
		next[b+1] += next[b]
	}
	dst = append(dst[:0], make([]int32, len(messages))...)
	for i := range messages {
		b := uint32(messages[i].Partition) % buckets
		dst[next[b]] = int32(i)
		next[b]++
	}
	return dst
}
