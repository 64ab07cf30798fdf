package test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kpipe/internal/sandbox/broker"
)

func (w *world) read(format string, args ...any) []record {
	w.t.Helper()
	return parseRows(w, w.run(words("kcat-read "+format, args...)))
}

// savePlan writes the file "plan" through the shell, since captured output loses the topics' prefix.
func (w *world) savePlan(flags string, split int) {
	w.t.Helper()
	w.run(stage{args: []string{"sh", "-c", fmt.Sprintf("kcat-read %s --plan --split %d > plan", flags, split)}})
}

func (r record) String() string { return fmt.Sprintf("%d/%d@%d", r.Partition, r.Offset, r.Timestamp) }

func (w *world) sameRecords(what string, got, want []record) {
	w.t.Helper()
	slices.SortStableFunc(got, func(a, b record) int { return int(a.Partition - b.Partition) })
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.t.Errorf("%s gave\n%v\nwant\n%v", what, got, want)
	}
}

// randomLog fills a topic with plain, committed, aborted and compacted records whose stamps are
// out of order, leaves some partitions empty, and returns what a reader must see.
func randomLog(w *world, random *rand.Rand, topic string, partitions int32) []record {
	w.must(w.createTopic(broker.Topic{Name: topic, Partitions: partitions, Configs: map[string]string{"cleanup.policy": "compact", "retention.ms": "-1"}}))
	var visible []*kgo.Record
	clock, keys := int64(1000), 0
	batch := func(key string) (records []*kgo.Record) {
		clock += 100
		for p := int32(3); p < partitions; p++ {
			for range random.IntN(4) * random.IntN(2) {
				keys++
				r := &kgo.Record{Topic: topic, Partition: p, Key: fmt.Append(nil, keys), Value: []byte("v"), Timestamp: time.UnixMilli(clock + random.Int64N(500))}
				if key != "" {
					r.Key = []byte(key)
				}
				records = append(records, r)
			}
		}
		return records
	}
	producer := w.producer()
	put := func(records []*kgo.Record) []*kgo.Record {
		w.must(producer.ProduceSync(w.t.Context(), records...).FirstErr())
		return records
	}
	for range 3 {
		visible = append(visible, put(batch(""))...)
		put(batch("superseded"))
	}
	for _, key := range []string{"superseded", "last"} { // a partition's last batch is never compacted
		var records []*kgo.Record
		for p := int32(3); p < partitions; p++ {
			records = append(records, &kgo.Record{Topic: topic, Partition: p, Key: []byte(key), Value: []byte("v"), Timestamp: time.UnixMilli(clock)})
		}
		visible = append(visible, put(records)...)
	}
	w.compact(topic)
	for range 3 {
		visible = append(visible, put(batch(""))...)
		if random.IntN(2) == 0 {
			continue
		}
		committed := batch("")
		abort, commit := w.transact(batch("")), w.transact(committed)
		commit(true)
		abort(false)
		visible = append(visible, committed...)
	}
	w.transact(batch(""))(false)
	var log []record
	for _, r := range visible {
		log = append(log, record{Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli()})
	}
	slices.SortFunc(log, func(a, b record) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	return log
}

func TestWindowsAndShardsGiveEachRecordOnce(t *testing.T) {
	forEachClient(t, func(w *world) {
		random := rand.New(rand.NewPCG(1, uint64(len(w.client))))
		topic, partitions := w.prefix+"t", int32(60)
		if w.outside != "" {
			partitions = 12 // there each has three replicas
		}
		log := randomLog(w, random, topic, partitions)
		read := func(flags string, args ...any) []record { return w.read("-t "+topic+" "+flags, args...) }
		w.sameRecords("the whole log", w.read("-t %s", topic), log)
		for range 2 {
			since := 1100 + random.Int64N(800)
			until := since + random.Int64N(800)
			w.sameRecords(fmt.Sprintf("windows cut at %d and %d", since, until), slices.Concat(
				read("--until %d", since), read("--since %d --until %d", since, until), read("--since %d", until)), log)
			inside := slices.DeleteFunc(slices.Clone(log), func(r record) bool { return r.Timestamp < since || r.Timestamp >= until })
			w.sameRecords("the middle window", read("--since %d --until %d", since, until), window(log, since, until))
			w.sameRecords("--exact-time", read("--since %d --until %d --exact-time", since, until), inside)
		}
		w.sameRecords("shards of partitions", slices.Concat(read("--shard 0/2"), read("--shard 1/2")), log)
		w.savePlan("-t "+topic, 2+random.IntN(4))
		shards := slices.Concat(w.read("--ranges plan --shard 0/3"), w.read("--ranges plan --shard 1/3"), w.read("--ranges plan --shard 2/3"))
		slices.SortFunc(shards, func(a, b record) int { return int(a.Offset - b.Offset) })
		w.sameRecords("shards of a plan", shards, log)
	})
}

// oldCopy fills a topic as a transactional copy of old records does, with aborted waves of any time
// between them. Each partition is far longer than a fetch. It returns what a reader must see.
func oldCopy(w *world, random *rand.Rand, topic string) (log []record) {
	const partitions, waves, rows = 3, 12, 240
	w.must(w.createTopic(broker.Topic{Name: topic, Partitions: partitions, Configs: map[string]string{"retention.ms": "-1"}}))
	value := make([]byte, 1500)
	wave := func(from, spread int64) (records []*kgo.Record) {
		for i := range rows {
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(i % partitions), Value: value, Timestamp: time.UnixMilli(from + random.Int64N(spread))})
		}
		return records
	}
	for i := range int64(waves) {
		if random.IntN(3) == 0 {
			w.transact(wave(1000, 100*waves))(false)
		}
		records := wave(1000+100*i, 150)
		w.transact(records)(true)
		for _, r := range records {
			log = append(log, record{Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli()})
		}
	}
	slices.SortStableFunc(log, func(a, b record) int { return cmp.Compare(a.Partition, b.Partition) })
	return log
}

// window applies the manual's rule: in each partition, from the first record at or after since to the first at or after until.
func window(log []record, since, until int64) (inside []record) {
	latest := map[int32]int64{}
	for _, r := range log {
		latest[r.Partition] = max(latest[r.Partition], r.Timestamp)
		if since <= latest[r.Partition] && latest[r.Partition] < until {
			inside = append(inside, r)
		}
	}
	return inside
}

func TestWindowsOfOldRecordsInTransactions(t *testing.T) {
	forEachClient(t, func(w *world) {
		random, topic := rand.New(rand.NewPCG(2, uint64(len(w.client)))), w.prefix+"t"
		log := oldCopy(w, random, topic)
		for range 3 {
			since := 1000 + random.Int64N(1200)
			until := since + random.Int64N(400)
			want, flags := window(log, since, until), fmt.Sprintf("-t %s --since %d --until %d", topic, since, until)
			w.sameRecords(flags, w.read("%s", flags), want)
			w.sameRecords("shards of "+flags, slices.Concat(w.read("%s --shard 0/2", flags), w.read("%s --shard 1/2", flags)), want)
			w.savePlan(flags, 50)
			w.sameRecords("a plan of "+flags, w.read("--ranges plan"), want)
		}
	})
}

func TestASeedThatDiesAfterItsFirstAnswer(t *testing.T) {
	forEachClient(t, func(w *world) {
		w.must(w.broker().CreateTopic(broker.Topic{Name: "t", Partitions: 1}))
		w.must(w.producer().ProduceSync(w.t.Context(), &kgo.Record{Topic: "t"}).FirstErr())
		seed, err := net.Listen("tcp", "127.0.0.1:0")
		w.must(err)
		w.t.Cleanup(func() { _ = seed.Close() })
		go func() { // one connection, and nothing after its first Metadata
			program, err := seed.Accept()
			_ = seed.Close()
			if err != nil {
				return
			}
			answered := false
			once := &relay{before: func(key kmsg.Key) (loseReply bool) {
				loseReply, answered = answered, answered || key == kmsg.Metadata
				return loseReply
			}}
			once.serve(program, w.seeds()[0])
		}()
		if rows := w.read("-t t -b %s,%[1]s", seed.Addr()); len(rows) != 1 {
			w.t.Errorf("read %v", rows)
		}
	})
}

// A broker's authorizer would log each as a denial.
func TestAReadWithoutAGroupMakesNoGroupRequests(t *testing.T) {
	forEachClient(t, func(w *world) {
		w.must(w.broker().CreateTopic(broker.Topic{Name: "t", Partitions: 1}))
		w.must(w.producer().ProduceSync(w.t.Context(), &kgo.Record{Topic: "t"}).FirstErr())
		keys := []kmsg.Key{kmsg.FindCoordinator, kmsg.OffsetFetch, kmsg.OffsetCommit, kmsg.JoinGroup, kmsg.Heartbeat}
		seen := w.cluster().Fault(kfake.Fault{Keys: keys, Observe: true, Count: -1})
		if rows := w.read("-t t --idle-timeout 300ms"); len(rows) != 1 || seen.Hits() > 0 {
			w.t.Errorf("%d rows and %d group requests", len(rows), seen.Hits())
		}
	})
}

func TestLookupsDoNotGrowWithPartitions(t *testing.T) {
	forEachClient(t, func(w *world) {
		lookups := func(topic string, partitions int32) int {
			w.must(w.broker().CreateTopic(broker.Topic{Name: topic, Partitions: partitions}))
			var records []*kgo.Record
			for p := range partitions {
				for _, millis := range []int64{100, 200, 300} {
					records = append(records, &kgo.Record{Topic: topic, Partition: p, Timestamp: time.UnixMilli(millis)})
				}
			}
			producer := w.producer()
			w.must(producer.ProduceSync(w.t.Context(), records...).FirstErr())
			producer.Close()
			keys := []kmsg.Key{kmsg.ListOffsets, kmsg.Metadata, kmsg.OffsetFetch, kmsg.OffsetCommit, kmsg.OffsetForLeaderEpoch, kmsg.FindCoordinator}
			seen := w.cluster().Fault(kfake.Fault{Keys: keys, Observe: true, Count: -1})
			defer seen.Remove()
			plan := w.run(words("kcat-read -t %s --since 150 --until 250 --plan", topic))
			rows := w.read("-t %s --since 150 --until 250 -g %[1]s --move-group", topic)
			if strings.Count(plan, `"from":1,"to":2`) != int(partitions) || len(rows) != int(partitions) {
				w.t.Errorf("%d partitions gave %d ranges and %d rows", partitions, strings.Count(plan, "\n"), len(rows))
			}
			return seen.Hits()
		}
		// The allowance is for the probes of a slow machine.
		if few, many := lookups("few", 2), lookups("many", 1000); many > few+20 {
			w.t.Errorf("2 partitions took %d lookups, and 1,000 took %d", few, many)
		}
	})
}

// Here a record comes before each of the reader's lookups.
func TestRangesHoldWhileAProducerWrites(t *testing.T) {
	forEachClient(t, func(w *world) {
		w.must(w.broker().CreateTopic(broker.Topic{Name: "t", Partitions: 1}))
		producer := w.producer()
		var clock atomic.Int64
		put := func() {
			_ = producer.ProduceSync(w.t.Context(), &kgo.Record{Topic: "t", Timestamp: time.UnixMilli(clock.Add(1))}) // the reads tell
		}
		put()
		w.cluster().ControlKey(kmsg.ListOffsets.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			w.cluster().SleepControl(put)
			return nil, nil, false
		})
		if rows := w.read("-t t --from -1"); len(rows) != 1 {
			w.t.Errorf("the last record is %v", rows)
		}
		for ahead := range int64(9) {
			until := clock.Load() + ahead
			p := w.start(words("kcat-read -t t --until %d", until))
			_, err := p.closeAndWait()
			w.must(err)
			if rows := parseRows(w, p.stdout.String()); int64(len(rows)) != until-1 && !strings.Contains(p.stderr.String(), "not yet been passed") {
				w.t.Errorf("until %d gave %d records and no warning: %s", until, len(rows), &p.stderr)
			}
		}
	})
}

func TestAGroupReadOneRecordAtATimeGetsEachOnce(t *testing.T) {
	forEachClient(t, func(w *world) {
		topic := w.prefix + "t"
		w.must(w.createTopic(broker.Topic{Name: topic, Partitions: 2}))
		var want []record
		for i := range 10 {
			records := make([]*kgo.Record, 10)
			for j := range records {
				records[j] = &kgo.Record{Topic: topic, Partition: int32(j % 2), Timestamp: time.Now()}
			}
			if i%3 == 0 {
				w.transact([]*kgo.Record{{Topic: topic}})(false)
				w.transact(records)(true)
			} else {
				w.must(w.producer().ProduceSync(w.t.Context(), records...).FirstErr())
			}
			for _, r := range records {
				want = append(want, record{Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli()})
			}
		}
		slices.SortStableFunc(want, func(a, b record) int { return int(a.Partition - b.Partition) })
		var got []record
		for range len(want) + 1 {
			got = append(got, w.read("-t %s -g %sg -n 1", topic, w.prefix)...)
		}
		w.sameRecords("101 runs", got, want)
	})
}
