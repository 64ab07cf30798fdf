package broker

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// checkProduce applies the topic settings that kfake ignores. It opens batches
// only for topics that have such a setting.
func (b *Broker) checkProduce(request kmsg.Request) (kmsg.Response, error, bool) {
	produce := request.(*kmsg.ProduceRequest)
	if produce.TransactionID != nil {
		b.transacted.Store(true)
	}
	for _, t := range produce.Topics {
		var info *kfake.TopicInfo
		if t.Topic != "" {
			info = b.Cluster.TopicInfo(t.Topic)
		} else {
			info = b.Cluster.TopicIDInfo(t.TopicID)
		}
		if info == nil {
			continue
		}
		appendTime := setting(info, "message.timestamp.type") == "LogAppendTime"
		rules := recordRules{needsKey: strings.Contains(setting(info, "cleanup.policy"), "compact"), before: noLimit, after: noLimit}
		if !appendTime {
			rules.before, rules.after = limit(info, "message.timestamp.before.max.ms"), limit(info, "message.timestamp.after.max.ms")
		}
		for _, p := range t.Partitions {
			refusal := rules.refuse(p.Records)
			if size := int64(len(p.Records)); size > limit(info, "segment.bytes") && size <= limit(info, "max.message.bytes") {
				refusal = kerr.RecordListTooLarge
			}
			if refusal != nil {
				b.Cluster.Fault(kfake.Fault{
					Topic: info.Topic, Partitions: []int32{p.Partition}, Err: refusal,
					When: func(r kmsg.Request) bool { return r == request },
				})
			} else if appendTime {
				b.restamped.Store(true)
				markAppendTime(p.Records)
			}
		}
	}
	return nil, nil, false
}

func setting(info *kfake.TopicInfo, name string) string {
	if value := info.Configs[name]; value != nil {
		return *value
	}
	return ""
}

const noLimit = math.MaxInt64

func limit(info *kfake.TopicInfo, name string) int64 {
	if n, err := strconv.ParseInt(setting(info, name), 10, 64); err == nil {
		return n
	}
	return noLimit
}

// recordRules is what a topic demands of each record.
type recordRules struct {
	needsKey      bool
	before, after int64 // how many milliseconds its time may lie from the broker's
}

func (rules recordRules) refuse(batch []byte) *kerr.Error {
	if rules == (recordRules{before: noLimit, after: noLimit}) {
		return nil
	}
	partition, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{},
		&kmsg.FetchResponseTopicPartition{RecordBatches: batch}, kgo.DefaultDecompressor(), nil)
	now := time.Now().UnixMilli()
	for _, r := range partition.Records {
		ahead := r.Timestamp.UnixMilli() - now
		switch {
		case rules.needsKey && r.Key == nil:
			return kerr.InvalidRecord
		case ahead > rules.after, -ahead > rules.before:
			return kerr.InvalidTimestamp
		}
	}
	return nil
}

// Places in a record batch.
const (
	lengthAt, checksumAt, attributesAt, batchHeaderSize = 8, 17, 21, 61

	logAppendTime = 0x08 // in the attributes' second byte
)

// markAppendTime sets the attribute that makes kfake stamp the batch with its own clock.
func markAppendTime(batch []byte) {
	if len(batch) >= batchHeaderSize {
		batch[attributesAt+1] |= logAppendTime
		setChecksum(batch)
	}
}

// correctChecksums recomputes checksums, since kfake keeps a batch's old one when it sets its time.
func correctChecksums(batches []byte) {
	for len(batches) >= batchHeaderSize {
		size := min(len(batches), lengthAt+4+int(binary.BigEndian.Uint32(batches[lengthAt:])))
		if size >= batchHeaderSize && batches[attributesAt+1]&logAppendTime != 0 {
			setChecksum(batches[:size])
		}
		batches = batches[size:]
	}
}

func setChecksum(batch []byte) {
	sum := crc32.Checksum(batch[attributesAt:], crc32.MakeTable(crc32.Castagnoli))
	binary.BigEndian.PutUint32(batch[checksumAt:], sum)
}
