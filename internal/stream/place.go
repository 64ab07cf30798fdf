package stream

import (
	"bytes"
	"strconv"
)

// A record's line begins with these, each followed by its value.
const (
	topicLead     = `{"__topic__":"`
	partitionLead = `","__partition__":`
	offsetLead    = `,"__offset__":`
)

// RecordPlace reads the topic, partition and offset from the start of a line that AppendRecord
// wrote. The rest of the line may be missing.
func RecordPlace(line []byte) (topic string, partition int32, offset int64, ok bool) {
	rest, begun := bytes.CutPrefix(line, []byte(topicLead))
	if !begun {
		return "", 0, 0, false
	}
	name, rest, _ := bytes.Cut(rest, []byte(partitionLead))
	partitionText, rest, _ := bytes.Cut(rest, []byte(offsetLead))
	offsetText, _, ended := bytes.Cut(rest, []byte(","))
	p, partitionErr := strconv.ParseInt(string(partitionText), 10, 32)
	offset, offsetErr := strconv.ParseInt(string(offsetText), 10, 64)
	return string(name), int32(p), offset, ended && partitionErr == nil && offsetErr == nil
}

// BeginsRecord reports whether text starts as a line of AppendRecord does, as far as it goes.
func BeginsRecord(text []byte) bool {
	n := min(len(text), len(topicLead))
	return string(text[:n]) == topicLead[:n]
}
