package franz

import (
	"bytes"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func batchOf(first, records, newest int64, attributes int16) []byte {
	b := kmsg.RecordBatch{FirstOffset: first, Magic: 2, Attributes: attributes, LastOffsetDelta: int32(records - 1), MaxTimestamp: newest}
	b.Length = int32(len(b.AppendTo(nil)) - 12)
	return b.AppendTo(nil)
}

func TestSiftKeepsMarkersAndLateBatches(t *testing.T) {
	old, marker, late, half := batchOf(0, 5, 99, 0), batchOf(5, 1, 1, 0x30), batchOf(6, 3, 100, 0x10), batchOf(9, 1, 200, 0)[:30]
	got := sift(slices.Concat(old, marker, late, half), 100)
	if !bytes.Equal(got.kept, slices.Concat(marker, late)) || got.next != 9 {
		t.Errorf("kept %x, next %d", got.kept, got.next)
	}
}

func FuzzSift(f *testing.F) {
	f.Add(slices.Concat(batchOf(0, 5, 99, 0), batchOf(5, 1, 1, 0x30)), int64(100))
	f.Fuzz(func(t *testing.T, log []byte, millis int64) {
		if got := sift(log, millis); len(got.kept) > len(log) {
			t.Errorf("%d bytes became %d", len(log), len(got.kept))
		}
	})
}
