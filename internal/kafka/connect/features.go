package connect

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"kpipe/internal/kafka"
)

// Features is what a cluster can do beyond Kafka 0.10.2.
type Features struct {
	Headers, Idempotence, Transactions bool // since 0.11
	Zstd                               bool // since 2.1
}

func featuresOf(versions *kversion.Versions) (Features, error) {
	speaks := func(key kmsg.Key, version int16) bool {
		newest, ok := versions.LookupMaxKeyVersion(key.Int16())
		return ok && newest >= version
	}
	if !speaks(kmsg.ListOffsets, 1) || !speaks(kmsg.Produce, 2) {
		return Features{}, errors.New("this is not a broker of Kafka 0.10.2 or later")
	}
	return Features{
		Headers: speaks(kmsg.Produce, 3), Idempotence: speaks(kmsg.InitProducerID, 0), Transactions: speaks(kmsg.EndTxn, 0),
		Zstd: speaks(kmsg.Produce, 7),
	}, nil
}

// Check adds to the client's own check: an old broker would drop headers without a word.
func (c *Cluster) Check(m *kafka.Message) error {
	if len(m.Headers) > 0 && !c.Features.Headers {
		return errors.New("the record has headers, which need Kafka 0.11 or later; kproj can leave them out")
	}
	return c.Driver.Check(m)
}

// Produce goes without what the brokers lack, where the data stays the same.
func (c *Cluster) Produce(o kafka.ProducerOptions) (kafka.Producer, error) {
	s := c.Settings
	if s.Idempotent && !c.Features.Idempotence {
		s.Idempotent = false
		c.env.Warnf("writing without idempotence, which needs Kafka 0.11 or later: a retry can repeat a record")
	}
	if s.Compression == "zstd" && !c.Features.Zstd {
		s.Compression = "gzip"
		c.env.Warnf("compressing with gzip, because zstd needs Kafka 2.1 or later")
	}
	return c.Driver.Produce(o)
}
