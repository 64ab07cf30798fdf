package franz

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"kpipe/internal/kafka"
	"kpipe/internal/kafka/config"
	"kpipe/internal/stream"
)

type consumer struct {
	client *kgo.Client
	known  map[kafka.Partition]bool

	converter converter
	fetches   []kafka.Fetch
}

func (d driver) Consume(starts kafka.Offsets, fetchBytes int) (kafka.Consumer, error) {
	tuning := []kgo.Opt{kgo.FetchMaxBytes(int32(fetchBytes)), kgo.FetchMaxWait(250 * time.Millisecond)}
	client, err := newClient(d.settings, config.Consumer, tuning,
		kgo.ConsumePartitions(nest(starts, exactly)), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(isolation(d.settings)),
		kgo.KeepControlRecords()) // they are what moves the position past a transaction's end
	if err != nil {
		return nil, err
	}
	c := &consumer{client: client, known: map[kafka.Partition]bool{}}
	for p := range starts {
		c.known[p] = true
	}
	return c, nil
}

func exactly(offset int64) kgo.Offset { return kgo.NewOffset().At(offset) }

func (c *consumer) Poll(wait time.Duration) ([]kafka.Fetch, error) {
	c.converter.reset()
	c.fetches = c.fetches[:0]
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	var failure error
	// Taking all that is buffered lets the next fetch start while this one is written.
	c.client.PollFetches(ctx).EachPartition(func(got kgo.FetchTopicPartition) {
		p := kafka.Partition{Topic: got.Topic, ID: got.Partition}
		if n := len(got.Records); n > 0 {
			c.fetches = append(c.fetches, kafka.Fetch{Partition: p, Records: c.converter.convert(got.Records), Next: got.Records[n-1].Offset + 1})
		}
		if got.Err != nil && failure == nil && !errors.Is(got.Err, context.DeadlineExceeded) && !unreachable(got.Err) {
			failure = classify(readError(p, got.Err))
		}
	})
	return c.fetches, failure
}

func (c *consumer) Seek(starts kafka.Offsets) error {
	var known []kafka.Partition
	for p := range starts {
		if c.known[p] {
			known = append(known, p)
		}
		c.known[p] = true
	}
	// SetOffsets would skip a partition that is still loading or has failed.
	c.client.RemoveConsumePartitions(byTopic(known))
	c.client.ResumeFetchPartitions(byTopic(known))
	c.client.AddConsumePartitions(nest(starts, exactly))
	return nil
}

func (c *consumer) Stop(partitions []kafka.Partition) error {
	c.client.PauseFetchPartitions(byTopic(partitions))
	return nil
}

func (c *consumer) Close() { c.client.Close() }

// A converter turns the client's records into ours, in memory that it reuses.
type converter struct {
	records []stream.Record
	headers []stream.Header
	names   stream.Arena
}

func (c *converter) reset() {
	clear(c.records) // or they would keep old fetches alive
	clear(c.headers)
	c.records, c.headers = c.records[:0], c.headers[:0]
	c.names.Reset()
}

func (c *converter) convert(records []*kgo.Record) []stream.Record {
	start := len(c.records)
	for _, r := range records {
		if r.Attrs.IsControl() {
			continue
		}
		first := len(c.headers)
		for _, h := range r.Headers {
			c.headers = append(c.headers, stream.Header{Key: c.names.Keep(append(c.names.Tail(), h.Key...)), Value: h.Value})
		}
		c.records = append(c.records, stream.Record{
			Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: timestampOf(r),
			Key: r.Key, Headers: c.headers[first:], Value: r.Value,
		})
	}
	return c.records[start:]
}

func timestampOf(r *kgo.Record) int64 {
	if r.Timestamp.IsZero() {
		return stream.NoTimestamp
	}
	return r.Timestamp.UnixMilli()
}
