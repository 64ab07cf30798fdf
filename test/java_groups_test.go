package test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"kpipe/internal/sandbox/broker"
)

// A mixedGroup is a group on a topic of two partitions, with a member that is Java's consumer.
type mixedGroup struct {
	*world
	topic, name string
	member      *pipeline
	written     []string
}

func forEachGroupProtocol(t *testing.T, test func(g *mixedGroup)) {
	t.Parallel()
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) {
			forEachClient(t, func(w *world) {
				w.apache()
				g := &mixedGroup{world: w, topic: w.prefix + "t", name: w.prefix + "g"}
				w.must(w.createTopic(broker.Topic{Name: g.topic, Partitions: 2}))
				g.member = w.start(w.java("Member", g.name, protocol, g.topic))
				g.put()
				g.awaitLines(g.member, 2)
				test(g)
			})
		})
	}
}

// put writes a new number to each partition.
func (g *mixedGroup) put() {
	for p := range int32(2) {
		value := fmt.Sprint(len(g.written))
		g.must(g.producer().ProduceSync(g.t.Context(), &kgo.Record{Topic: g.topic, Partition: p, Value: []byte(value)}).FirstErr())
		g.written = append(g.written, value)
	}
}

func (g *mixedGroup) awaitLines(p *pipeline, n int) {
	g.t.Helper()
	enough := func() bool { return strings.Count(p.stdout.String(), "\n") >= n }
	eventually(func() bool { return enough() || !p.running() })
	if !enough() {
		g.t.Fatalf("waited in vain for %d lines:\n%s\n%s", n, &p.stdout, &p.stderr)
	}
}

func (g *mixedGroup) awaitJavaHas(partitions int) {
	g.t.Helper()
	want := fmt.Sprintf("has %d partitions\n", partitions)
	if !eventually(func() bool {
		said := g.member.stderr.String()
		return strings.HasPrefix(said[max(0, strings.LastIndex(said, "\nhas ")+1):], want)
	}) {
		g.t.Fatalf("Java's member never had %d partitions:\n%s", partitions, &g.member.stderr)
	}
}

func (g *mixedGroup) end(p *pipeline) {
	g.t.Helper()
	if codes, err := p.closeAndWait(); err != nil || !codesMatch("0", codes) {
		g.t.Fatalf("exit codes %v, error %v: %s", codes, err, &p.stderr)
	}
}

// checkEachOnce ends Java's member. What it read, what we read, and what is left for the group must be all the records.
func (g *mixedGroup) checkEachOnce(ours string) {
	g.t.Helper()
	g.must(g.member.feed("\n"))
	g.end(g.member)
	g.put()
	got := strings.Fields(g.member.stdout.String())
	for _, r := range slices.Concat(parseRows(g.world, ours), g.read("-t %s -g %s", g.topic, g.name)) {
		got = append(got, strings.Trim(string(r.Value), `"`))
	}
	g.sameLines("the records written and read", g.written, got)
}

func TestABoundedReadRefusesAGroupWithJavaMembers(t *testing.T) {
	forEachGroupProtocol(t, func(g *mixedGroup) {
		for _, flags := range []string{"", "--from beginning --move-group"} {
			p := g.start(words("kcat-read -t %s -g %s %s", g.topic, g.name, flags))
			codes, err := p.closeAndWait()
			if err != nil || !codesMatch("1", codes) || p.stdout.String() != "" || !strings.Contains(p.stderr.String(), "active") {
				g.t.Errorf("%q: exit codes %v, error %v\n[stdout]\n%s[stderr]\n%s", flags, codes, err, &p.stdout, &p.stderr)
			}
		}
		g.checkEachOnce("")
	})
}

func TestAFollowerSharesAGroupWithJavaMembers(t *testing.T) {
	forEachGroupProtocol(t, func(g *mixedGroup) {
		ours := g.start(words("kcat-read -t %s -g %s --follow", g.topic, g.name))
		g.awaitJavaHas(1)
		g.put()
		g.awaitLines(g.member, 3)
		g.awaitLines(ours, 1)

		ours.signal(syscall.SIGINT)
		g.end(ours)
		g.awaitJavaHas(2)
		g.put()
		g.awaitLines(g.member, 5)
		g.checkEachOnce(ours.stdout.String())
	})
}
