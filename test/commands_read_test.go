package test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// These commands shape logs and groups with a client of the test's own. A RECORD is [KEY=]VALUE[@MILLIS].
func init() {
	register("log-put TOPIC PARTITION RECORD...", func(s *script, args []string) {
		s.Check(s.producer().ProduceSync(s.t.Context(), s.records(args[0], args[1], args[2:])...).FirstErr())
	})
	register("log-fill TOPIC PARTITION COUNT [BYTES]", func(s *script, args []string) {
		records := make([]*kgo.Record, s.number(args[2]))
		for i := range records {
			records[i] = &kgo.Record{Topic: args[0], Partition: int32(s.number(args[1])), Value: fmt.Append(nil, i)}
			if len(args) > 3 {
				records[i].Key = bytes.Repeat([]byte("k"), s.number(args[3]))
			}
		}
		s.Check(s.producer().ProduceSync(s.t.Context(), records...).FirstErr())
	})
	register("log-txn commit|abort|open TOPIC PARTITION RECORD...", func(s *script, args []string) {
		end := s.transact(s.records(args[1], args[2], args[3:]))
		if args[0] != "open" {
			end(args[0] == "commit")
		}
	})
	register("log-txn-overlap TOPIC", func(s *script, args []string) {
		abort := s.transact(s.records(args[0], "0", []string{"aborted"}))
		s.transact(s.records(args[0], "0", []string{"open"}))
		abort(false)
	})
	register("log-trim TOPIC PARTITION OFFSET", func(s *script, args []string) {
		var offsets kadm.Offsets
		offsets.AddOffset(args[0], int32(s.number(args[1])), int64(s.number(args[2])), -1)
		trimmed, err := s.admin().DeleteRecords(s.t.Context(), offsets)
		s.Check(cmp.Or(err, trimmed.Error()))
	})
	register("log-compact TOPIC", func(s *script, args []string) { s.compact(args[0]) })
	register("topic-grow TOPIC PARTITIONS", func(s *script, args []string) { s.Check(s.growTopic(args[0], s.number(args[1]))) })
	register("topic-delete TOPIC", func(s *script, args []string) { s.Check(s.deleteTopic(args[0])) })
	register("leaders-shuffle", func(s *script, _ []string) { s.cluster().ShufflePartitionLeaders() })

	register("group-set GROUP TOPIC PARTITION OFFSET", func(s *script, args []string) {
		var offsets kadm.Offsets
		offsets.AddOffset(args[1], int32(s.number(args[2])), int64(s.number(args[3])), -1)
		s.Check(s.admin().CommitAllOffsets(s.t.Context(), args[0], offsets))
	})
	register("groups-delete", func(s *script, _ []string) {
		s.broker() // never those of an outside cluster
		groups, err := s.admin().ListGroups(s.t.Context())
		s.Check(err)
		deleted, err := s.admin().DeleteGroups(s.t.Context(), groups.Groups()...)
		s.Check(cmp.Or(err, deleted.Error()))
	})
	register("group-is GROUP [OFFSET...]", func(s *script, args []string) {
		if got := s.groupOffsets(s.admin(), args[0]); !slices.Equal(got, args[1:]) {
			s.Fatalf("the group's offsets are %v", got)
		}
	})
	register("group-await GROUP OFFSET...", func(s *script, args []string) {
		admin := s.admin()
		if !eventually(func() bool {
			got, err := s.fetchGroupOffsets(admin, args[0]) // it fails while a new coordinator takes over
			return err == nil && slices.Equal(got, args[1:])
		}) {
			s.Fatalf("the group's offsets are %v", s.groupOffsets(admin, args[0]))
		}
	})
	register("group-await-members GROUP N", func(s *script, args []string) {
		admin := s.admin()
		if !eventually(func() bool {
			groups, _ := admin.DescribeGroups(s.t.Context(), args[0])
			return groups[args[0]].State == "Stable" && len(groups[args[0]].Members) == s.number(args[1])
		}) {
			s.Fatalf("the group never settled with %s members", args[1])
		}
	})

	register("values [VALUE...]", func(s *script, args []string) {
		var got []string
		for _, row := range parseRows(s.world, s.ReadFile("stdout")) {
			got = append(got, strings.Trim(string(row.Value), `"`))
		}
		if !slices.Equal(got, args) {
			s.Fatalf("the values are %v", got)
		}
	})
}

// A record is a line of kcat-read's.
type record struct {
	Topic     string          `json:"__topic__"`
	Partition int32           `json:"__partition__"`
	Offset    int64           `json:"__offset__"`
	Timestamp int64           `json:"__timestamp__"`
	Value     json.RawMessage `json:"__value__"`
}

// parseRows returns the records of some NDJSON by topic and partition, each partition's in the order given.
func parseRows(w *world, text string) []record {
	var rows []record
	for line := range strings.Lines(text) {
		var r record
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			w.t.Fatalf("%q: %v", line, err)
		}
		if r.Topic != "" {
			rows = append(rows, r)
		}
	}
	slices.SortStableFunc(rows, func(a, b record) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return rows
}

func (w *world) producer(opts ...kgo.Opt) *kgo.Client {
	return w.kafka(append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(100_000), kgo.RetryBackoffFn(func(int) time.Duration { return 5 * time.Millisecond }))...)
}

func (s *script) records(topic, partition string, specs []string) []*kgo.Record {
	var records []*kgo.Record
	for _, spec := range specs {
		r := &kgo.Record{Topic: topic, Partition: int32(s.number(partition))}
		spec, millis, stamped := strings.Cut(spec, "@")
		if stamped {
			r.Timestamp = time.UnixMilli(int64(s.number(millis)))
		}
		if key, value, keyed := strings.Cut(spec, "="); keyed {
			r.Key, spec = []byte(key), value
		}
		r.Value = []byte(spec)
		records = append(records, r)
	}
	return records
}

// transact writes records in a transaction of their own, and returns what ends it.
func (w *world) transact(records []*kgo.Record) (end func(commit bool)) {
	ctx := w.t.Context()
	client := w.producer(kgo.TransactionalID(fmt.Sprint("test-", w.prefix, time.Now().UnixNano())), kgo.TransactionTimeout(5*time.Minute))
	w.must(client.BeginTransaction())
	w.must(client.ProduceSync(ctx, records...).FirstErr())
	return func(commit bool) {
		w.must(client.EndTransaction(ctx, kgo.TransactionEndTry(commit)))
		if w.outside != "" && len(records) > 0 { // a real broker writes the markers after it has answered
			w.await("the transaction's markers", func() bool { return !hasOpenTransaction(ctx, client, records[0]) })
		}
	}
}

// hasOpenTransaction reports whether the producer of a record has one in any partition of its topic.
func hasOpenTransaction(ctx context.Context, client *kgo.Client, r *kgo.Record) (open bool) {
	admin := kadm.NewClient(client)
	topics, err := admin.ListTopics(ctx, r.Topic)
	if err != nil {
		return true
	}
	producers, err := admin.DescribeProducers(ctx, topics.TopicsSet())
	producers.EachProducer(func(p kadm.DescribedProducer) {
		open = open || p.ProducerID == r.ProducerID && p.CurrentTxnStartOffset >= 0
	})
	return open || err != nil
}

// groupOffsets lists a group's offsets by topic and partition.
func (w *world) groupOffsets(admin *kadm.Client, group string) []string {
	offsets, err := w.fetchGroupOffsets(admin, group)
	w.must(err) // or a failed lookup would pass for no offsets
	return offsets
}

func (w *world) fetchGroupOffsets(admin *kadm.Client, group string) ([]string, error) {
	all, err := admin.FetchOffsets(w.t.Context(), group)
	var offsets []string
	for _, topic := range slices.Sorted(maps.Keys(all)) {
		for _, partition := range slices.Sorted(maps.Keys(all[topic])) {
			if at := all[topic][partition].At; at >= 0 {
				offsets = append(offsets, fmt.Sprint(at))
			}
		}
	}
	return offsets, cmp.Or(err, all.Error())
}
