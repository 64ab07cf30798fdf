package kafka

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"kpipe/internal/testenv"
)

func TestByPartitionKeepsEveryMessageAndEachPartitionsOrder(t *testing.T) {
	var order []int32
	testenv.Check(t, func(t *rapid.T) {
		partitions := rapid.SliceOf(rapid.SampledFrom([]int32{0, 1, 63, 64, 65, 1<<31 - 1})).Draw(t, "partitions")
		messages, want := make([]Message, len(partitions)), make([]int32, len(partitions))
		for i, p := range partitions {
			messages[i].Partition, want[i] = p, int32(i)
		}
		order = ByPartition(order, messages)
		for _, indexes := range [][]int32{order, want} {
			slices.SortStableFunc(indexes, func(a, b int32) int { return cmp.Compare(partitions[a], partitions[b]) })
		}
		if !slices.Equal(order, want) {
			t.Fatalf("got %v, want %v", order, want)
		}
	})
}
