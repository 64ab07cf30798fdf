package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// correct turns kfake's response into Apache Kafka's, and reports whether it changed.
func (b *Broker) correct(request kmsg.Request, response kmsg.Response) bool {
	switch response := response.(type) {
	case *kmsg.ApiVersionsResponse:
		return correctVersions(response)
	case *kmsg.FetchResponse:
		correctFetch(response, b.unsafeFetch(request) != nil)
		return true
	case *kmsg.OffsetFetchResponse:
		return correctUnknownGroups(request.(*kmsg.OffsetFetchRequest), response)
	}
	return false
}

// correctVersions offers version 0 of two requests. Without it, kcat's librdkafka
// finds no SASL, and silently stops compressing with gzip, snappy and lz4.
func correctVersions(response *kmsg.ApiVersionsResponse) bool {
	for i, api := range response.ApiKeys {
		if key := kmsg.Key(api.ApiKey); key == kmsg.Produce || key == kmsg.SASLHandshake {
			response.ApiKeys[i].MinVersion = 0
		}
	}
	return response.ErrorCode == 0
}

// correctUnknownGroups gives a group that never existed no offsets instead of an error.
func correctUnknownGroups(request *kmsg.OffsetFetchRequest, response *kmsg.OffsetFetchResponse) (changed bool) {
	if response.ErrorCode == kerr.GroupIDNotFound.Code { // up to version 7, with one group
		changed, response.ErrorCode, response.Topics = true, 0, nil
		for _, asked := range request.Topics {
			topic := kmsg.OffsetFetchResponseTopic{Topic: asked.Topic}
			for _, p := range asked.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition{
					Partition: p, Offset: -1, LeaderEpoch: -1, Metadata: new(string),
				})
			}
			response.Topics = append(response.Topics, topic)
		}
	}
	for i := range min(len(request.Groups), len(response.Groups)) {
		group := &response.Groups[i]
		if group.ErrorCode != kerr.GroupIDNotFound.Code {
			continue
		}
		changed, group.ErrorCode, group.Topics = true, 0, nil
		for _, asked := range request.Groups[i].Topics {
			topic := kmsg.OffsetFetchResponseGroupTopic{Topic: asked.Topic, TopicID: asked.TopicID}
			for _, p := range asked.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
					Partition: p, Offset: -1, LeaderEpoch: -1, Metadata: new(string),
				})
			}
			group.Topics = append(group.Topics, topic)
		}
	}
	return changed
}
