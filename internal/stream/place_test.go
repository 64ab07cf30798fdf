package stream

import "testing"

// Every beginning of a record's line gives the right place or none.
func FuzzRecordPlace(f *testing.F) {
	f.Add(int32(12), int64(345), []byte(`{"__topic__":"u","__partition__":1,"__offset__":2,"a":0}`))
	f.Fuzz(func(t *testing.T, partition int32, offset int64, value []byte) {
		RecordPlace(value) // must not panic
		line, err := AppendRecord(nil, &Record{Topic: "t", Partition: partition, Offset: offset, Value: value})
		if err != nil {
			t.Skip()
		}
		for n := range len(line) + 1 {
			gotTopic, gotPartition, gotOffset, ok := RecordPlace(line[:n])
			right := gotTopic == "t" && gotPartition == partition && gotOffset == offset
			if ok && !right || !ok && n == len(line) || !BeginsRecord(line[:n]) {
				t.Fatalf("%q gave %s %d %d %t", line[:n], gotTopic, gotPartition, gotOffset, ok)
			}
		}
	})
}
