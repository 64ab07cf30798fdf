package test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kpipe/internal/sandbox/broker"
)

// forgetful are the settings of a broker that soon forgets an idle producer, and allows only short transactions.
var forgetful = []string{
	"transactional.id.expiration.ms=2500", "transaction.remove.expired.transaction.cleanup.interval.ms=200",
	"producer.id.expiration.ms=1000", "producer.id.expiration.check.interval.ms=200", "transaction.max.timeout.ms=40000",
}

// inApacheWorlds is inWriteWorlds on Apache Kafka. Settings move the test to a node of its own.
func inApacheWorlds(t *testing.T, settings []string, test func(t *testing.T, w *world)) {
	forEachClient(t, func(w *world) {
		w.apache()
		if settings != nil {
			w.privateCluster(1, settings...)
		}
		for _, name := range []string{"from", "to"} {
			w.must(w.createTopic(broker.Topic{Name: w.prefix + name}))
		}
		w.must(os.WriteFile(w.path("rows"), []byte("{\"id\":1}\n{\"id\":2}\n"), 0o666))
		test(w.t, w)
	})
}

// follow starts a copy that does not end, and returns once it has made its first commit.
func (w *world) follow(path, flags string) *pipeline {
	p := w.start(words("kcat-read -t %sfrom --checkpoint %s --follow --wave-interval 100ms", w.prefix, path),
		words("kwrite -t %sto --checkpoint %s --pass-marks %s", w.prefix, path, flags))
	w.await("the first wave", func() bool { return strings.Contains(p.stdout.String(), `"__wave__":1,`) || !p.running() })
	return p
}

// addRows writes two rows to the source, and waits until a checkpoint shows so many as done.
func (w *world) addRows(path string, done int64) {
	w.t.Helper()
	w.run(kwriteRows("-t " + w.prefix + "from"))
	w.await(fmt.Sprint(done, " rows in ", path), func() bool { return w.loadCheckpoint(path).Done.Offsets[w.prefix+"from"][0] == done })
}

// awaitExpiry waits until the brokers have forgotten a transactional id.
func (w *world) awaitExpiry(id string) {
	w.t.Helper()
	client, request := w.kafka(), kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{id}}
	w.await("the expiry of "+id, func() bool {
		response, err := request.RequestWith(w.t.Context(), client)
		return err == nil && response.TransactionStates[0].ErrorCode == kerr.TransactionalIDNotFound.Code
	})
}

func (w *world) expectEnd(p *pipeline, want, message string) {
	w.t.Helper()
	if codes, err := p.wait(); err != nil || !codesMatch(want, codes) || !strings.Contains(p.stderr.String(), message) {
		w.t.Fatalf("exit %v, %v; want %s and %q: %s", codes, err, want, message, &p.stderr)
	}
}

func TestWriteStartsAnExpiredProducerAgain(t *testing.T) {
	inApacheWorlds(t, forgetful, func(t *testing.T, w *world) {
		w.must(w.createTopic(broker.Topic{Name: w.prefix + "marked"}))
		w.must(w.createTopic(broker.Topic{Name: w.prefix + "plain"}))
		others := []*pipeline{
			w.start(words("kcat-read -t %sfrom --marks --expect 4 --timeout 5m --wave-interval 100ms", w.prefix), words("kwrite -t %smarked", w.prefix)),
			w.start(words("kcat-read -t %sfrom --expect 4 --timeout 5m", w.prefix), words("kwrite -t %splain", w.prefix)),
		}
		p := w.follow("ckpt", "")
		w.addRows("ckpt", 2)
		admin := w.admin()
		w.await("the expiry of every transactional id", func() bool {
			listed, err := admin.ListTransactions(t.Context(), nil, nil)
			return err == nil && len(listed) == 0 && len(w.read("-t %smarked", w.prefix)) == 2
		})
		w.addRows("ckpt", 4)
		p.signal(syscall.SIGINT)
		for _, p := range append(others, p) {
			w.expectEnd(p, "0", "")
		}
		for _, topic := range []string{"to", "marked", "plain"} {
			if got := len(w.read("-t %s%s", w.prefix, topic)); got != 4 {
				t.Errorf("topic %s has %d records, want 4", topic, got)
			}
		}
	})
}

// The brokers cannot fence a producer that they have forgotten.
func TestWriteDoesNotRestartPastANewerRun(t *testing.T) {
	inApacheWorlds(t, forgetful, func(_ *testing.T, w *world) {
		zombie := w.follow("ckpt", "")
		zombie.signalStage(2, syscall.SIGSTOP)
		id := "kpipe-" + w.loadCheckpoint("ckpt").ID
		w.duplicate("twin")
		w.run(kwriteRows("-t " + w.prefix + "from"))
		w.copyWith("twin", "0", "")
		w.awaitExpiry(id)
		zombie.signalStage(2, syscall.SIGCONT)
		w.expectEnd(zombie, "*,1", "checkpoint ckpt is out of date")
		w.expectCopied(2)
	})
}

func TestWriteDoesNotFenceANewerRunAfterItsIDExpired(t *testing.T) {
	inApacheWorlds(t, forgetful, func(t *testing.T, w *world) {
		zombie := w.follow("ckpt", "")
		zombie.signalStage(2, syscall.SIGSTOP)
		w.duplicate("twin")
		w.awaitExpiry("kpipe-" + w.loadCheckpoint("ckpt").ID)
		newer := w.follow("twin", "--mode dataworks_json --heartbeat 100ms") // which keeps its id alive
		w.addRows("twin", 2)
		zombie.signalStage(2, syscall.SIGCONT)
		w.expectEnd(zombie, "*,1", "the transactional id is no longer this run's")
		w.addRows("twin", 4)
		newer.signal(syscall.SIGINT)
		w.expectEnd(newer, "0", "")
		if rows := w.run(words("kcat-read -t %sto", w.prefix)); strings.Count(rows, `"id":1`) != 2 {
			t.Errorf("the copy does not hold each row once:\n%s", rows)
		}
	})
}

func TestWriteTakesTheBrokersTransactionTimeout(t *testing.T) {
	inApacheWorlds(t, forgetful, func(t *testing.T, w *world) {
		w.login("least", "topic:"+w.prefix+"to:Write,Read", "transactional-id:kpipe-*:Write", "group:kpipe-*:Read")
		for path, c := range map[string]struct {
			flags  string
			millis int32
		}{"read": {"", 40000}, "tried": {"-F least", 30000}} {
			p := w.follow(path, c.flags+" --mode dataworks_json --heartbeat 100ms") // which keeps its id alive
			id := "kpipe-" + w.loadCheckpoint(path).ID
			described, err := w.admin().DescribeTransactions(t.Context(), id)
			if got := described[id].TimeoutMillis; err != nil || got != c.millis {
				t.Errorf("with %q the timeout is %d, %v; want %d", c.flags, got, err, c.millis)
			}
			p.signal(syscall.SIGINT)
			w.expectEnd(p, "0", "")
		}
		chosen := w.start(kwriteRows("-t " + w.prefix + "to --atomic -X transaction.timeout.ms=50000"))
		w.expectEnd(chosen, "1", "lower transaction.timeout.ms from 50000, or leave it out")
	})
}

// Kafka 4 has a second version of transactions, which changes the epoch at each commit. Both clients
// keep to the first, where only fencing changes it. The go client's receipts rest on that.
func TestWriteIsFencedOnKafka4(t *testing.T) {
	inApacheWorlds(t, nil, func(t *testing.T, w *world) {
		versions, err := (&kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1"}).RequestWith(t.Context(), w.kafka())
		w.must(err)
		if !slices.ContainsFunc(versions.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
			return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
		}) {
			t.Fatalf("the cluster lacks transaction.version 2: %+v", versions.FinalizedFeatures)
		}
		old := w.follow("ckpt", "")
		w.addRows("ckpt", 2)
		w.addRows("ckpt", 4)
		id := "kpipe-" + w.loadCheckpoint("ckpt").ID
		if described, err := w.admin().DescribeTransactions(t.Context(), id); err != nil || described[id].ProducerEpoch != 0 {
			t.Errorf("after three commits: %+v, %v; want epoch 0", described[id], err)
		}
		old.signalStage(2, syscall.SIGSTOP)
		w.duplicate("twin")
		newer := w.follow("twin", "")
		w.addRows("twin", 6)
		old.signalStage(2, syscall.SIGCONT)
		w.expectEnd(old, "*,1", "another run took its transactional id")
		w.addRows("twin", 8)
		newer.signal(syscall.SIGINT)
		w.expectEnd(newer, "0", "")
		w.expectCopied(8)
	})
}

func TestWriteReturnsOnceEveryBrokerKnowsItsNewTopic(t *testing.T) {
	inApacheWorlds(t, nil, func(t *testing.T, w *world) {
		client := w.kafka()
		for i := range 5 {
			name := fmt.Sprint(w.prefix, "new", i)
			w.run(words("kwrite -t %s --create-topic 3", name))
			request := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}
			for node := range w.real.Nodes {
				known, err := request.RequestWith(t.Context(), client.Broker(node+1))
				if err != nil || len(known.Topics[0].Partitions) != 3 {
					t.Errorf("broker %d knows %+v, %v", node+1, known, err)
				}
			}
		}
	})
}
