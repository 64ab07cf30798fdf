package kafka

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"kpipe/internal/testenv"
)

func inPartitions(partitions []int32) []Message {
	messages := make([]Message, len(partitions))
	for i, p := range partitions {
		messages[i].Partition = p
	}
	return messages
}

func TestByPartition(t *testing.T) {
	order := []int32{9, 9, 9} // each case finds the last one's result in this memory
	for _, c := range []struct{ partitions, want []int32 }{
		{[]int32{2, 0, 1, 0, 2, 1}, []int32{1, 3, 2, 5, 0, 4}},
		{[]int32{63, 0, 63}, []int32{1, 0, 2}},
		{nil, nil},
		{[]int32{65, 1, 0, 65, 1}, []int32{2, 0, 1, 3, 4}}, // 1 and 65 share a bucket
		{[]int32{1<<31 - 1, -1, 5}, []int32{2, 0, 1}},
	} {
		order = ByPartition(order, inPartitions(c.partitions))
		if !slices.Equal(order, c.want) {
			t.Errorf("partitions %v: got %v, want %v", c.partitions, order, c.want)
		}
	}
}

func TestByPartitionGroupsEveryMessageInOrder(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		partitions := rapid.SliceOf(rapid.Int32Range(0, 63)).Draw(t, "partitions")
		var want []int32
		for partition := range int32(64) {
			for i, p := range partitions {
				if p == partition {
					want = append(want, int32(i))
				}
			}
		}
		if got := ByPartition(nil, inPartitions(partitions)); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
