package kafkasink

import (
	"errors"
	"strings"

	"kpipe/internal/kafka"
)

// nameRight says which right a denied producer lacks. It returns any other error as it is.
func (p *producer) nameRight(err error) error {
	switch {
	case errors.Is(err, kafka.ErrTransactionalIDDenied):
		return kafka.TransactionRight(p.options.TransactionalID).Explain(err)
	case errors.Is(err, kafka.ErrClusterDenied): // a producer id goes to a login that may write to some topic
		right := p.topicRight(err)
		right.Resource += ", and before Kafka 2.8 IdempotentWrite on the cluster"
		return right.Explain(err)
	}
	return p.topicRight(err).Explain(err)
}

func (p *producer) topicRight(err error) kafka.Right {
	names := p.topics.names()
	// One topic's denial fails a whole transaction, so there the record that failed may be another topic's.
	if delivery, ok := errors.AsType[*kafka.DeliveryError](err); ok && !p.transactional() {
		names = []string{delivery.Partition.Topic}
	}
	const most = 8
	switch {
	case len(names) == 1:
		return kafka.TopicRight("Write", names[0])
	case len(names) == 0 || len(names) > most:
		return kafka.Right{Operation: "Write", Resource: "each topic that the rows name"}
	}
	return kafka.Right{Operation: "Write", Resource: "each of the topics " + strings.Join(names, ", ")}
}

// nameOffsetRight does the same for reading or committing a group's offset of a topic.
func nameOffsetRight(err error, group, topic string) error {
	switch {
	case errors.Is(err, kafka.ErrGroupDenied):
		return kafka.GroupRight("Read", group).Explain(err)
	case errors.Is(err, kafka.ErrTopicDenied):
		return kafka.TopicRight("Read", topic).Explain(err)
	}
	return err
}
