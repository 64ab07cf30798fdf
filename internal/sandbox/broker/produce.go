package broker

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// timestampLimits is how far a record's time may lie from the broker's; 0 is any distance.
type timestampLimits struct{ before, after int64 }

// splitLimits takes the settings that kfake does not know out of a topic's.
func splitLimits(configs map[string]string) (limits timestampLimits, rest map[string]string, err error) {
	rest = maps.Clone(configs)
	for name, limit := range map[string]*int64{
		"message.timestamp.before.max.ms": &limits.before,
		"message.timestamp.after.max.ms":  &limits.after,
	} {
		if text, ok := rest[name]; ok {
			if *limit, err = strconv.ParseInt(text, 10, 64); err != nil {
				return limits, nil, fmt.Errorf("%s: %w", name, err)
			}
			delete(rest, name)
		}
	}
	return limits, rest, nil
}

// checkProduce applies the topic settings that kfake ignores. It opens batches
// only for topics that have such a setting.
func (b *Broker) checkProduce(request kmsg.Request) (kmsg.Response, error, bool) {
	for _, t := range request.(*kmsg.ProduceRequest).Topics {
		var info *kfake.TopicInfo
		if t.Topic != "" {
			info = b.Cluster.TopicInfo(t.Topic)
		} else {
			info = b.Cluster.TopicIDInfo(t.TopicID)
		}
		if info == nil {
			continue
		}
		b.mu.Lock()
		limits := b.limits[info.Topic]
		b.mu.Unlock()
		compacted := hasSetting(info, "cleanup.policy", "compact")
		appendTime := hasSetting(info, "message.timestamp.type", "LogAppendTime")
		if appendTime {
			limits = timestampLimits{}
		}
		for _, p := range t.Partitions {
			if refusal := refuse(p.Records, compacted, limits); refusal != nil {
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

func hasSetting(info *kfake.TopicInfo, name, word string) bool {
	value := info.Configs[name]
	return value != nil && strings.Contains(*value, word)
}

func refuse(batch []byte, needsKeys bool, limits timestampLimits) *kerr.Error {
	if !needsKeys && limits == (timestampLimits{}) {
		return nil
	}
	partition, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{},
		&kmsg.FetchResponseTopicPartition{RecordBatches: batch}, kgo.DefaultDecompressor(), nil)
	now := time.Now().UnixMilli()
	for _, r := range partition.Records {
		ahead := r.Timestamp.UnixMilli() - now
		switch {
		case needsKeys && r.Key == nil:
			return kerr.InvalidRecord
		case limits.after > 0 && ahead > limits.after, limits.before > 0 && -ahead > limits.before:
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

// mendChecksums makes up for kfake keeping a batch's old checksum when it stamps it.
func mendChecksums(batches []byte) {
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
