package test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"kpipe/internal/testenv/apache"
)

// A lentCluster serves one test at a time. It is kept for the next, because a start takes many seconds.
type lentCluster struct {
	sync.Mutex
	cluster *apache.Cluster
}

// clusters are those that this process has started.
var clusters struct {
	sync.Mutex
	all  []*apache.Cluster
	lent map[string]*lentCluster // by size and settings
}

func kafkaHome() string { return filepath.Join(root, ".cache", "kafka") }

func startCluster(nodes int, settings map[string]string) (*apache.Cluster, error) {
	cluster, err := apache.Start(context.Background(), apache.Options{Home: kafkaHome(), Nodes: nodes, Settings: settings})
	if err != nil {
		return nil, err
	}
	clusters.Lock()
	defer clusters.Unlock()
	clusters.all = append(clusters.all, cluster)
	return cluster, nil
}

func closeClusters() {
	for _, cluster := range clusters.all {
		if err := cluster.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "closing a cluster:", err)
		}
	}
}

// sharedCluster is the one that KPIPE_TEST_KAFKA asks for. No test disturbs its nodes.
var sharedCluster = sync.OnceValues(func() (*apache.Cluster, error) {
	if dir := os.Getenv("KPIPE_TEST_KAFKA"); dir != "apache" {
		return apache.Attach(dir)
	}
	return startCluster(3, nil)
})

// apache returns the test's Apache Kafka. Without KPIPE_TEST_KAFKA it skips the test.
func (w *world) apache() *apache.Cluster {
	if w.real == nil {
		w.t.Skip("needs Apache Kafka: see make interop")
	}
	return w.real
}

// privateCluster moves the test to a cluster that it has to itself, and whose nodes it may
// disturb. Call it before all else. A setting is NAME=VALUE. It skips as apache does.
func (w *world) privateCluster(nodes int, settings ...string) {
	w.t.Helper()
	w.apache()
	all := apache.FastFailover()
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		all[name] = value
	}
	lent := lentClusterFor(fmt.Sprint(nodes, all))
	lent.Lock()
	w.t.Cleanup(lent.Unlock)
	if lent.cluster == nil {
		var err error
		lent.cluster, err = startCluster(nodes, all)
		w.must(err)
	}
	w.real, w.outside, w.private, w.plainNames = lent.cluster, lent.cluster.Brokers(), true, true
	w.t.Cleanup(func() {
		w.restoreNodes()
		w.sweep(w.outside, func(name string) bool { return !strings.HasPrefix(name, "__") })
	})
}

func lentClusterFor(key string) *lentCluster {
	clusters.Lock()
	defer clusters.Unlock()
	if clusters.lent == nil {
		clusters.lent = map[string]*lentCluster{}
	}
	if clusters.lent[key] == nil {
		clusters.lent[key] = &lentCluster{}
	}
	return clusters.lent[key]
}

// nodes returns the nodes of the test's private cluster.
func (w *world) nodes() []*apache.Node {
	w.t.Helper()
	w.apache()
	if !w.private {
		w.t.Fatal("only the nodes of a private cluster may be disturbed")
	}
	return w.real.Nodes
}

// restoreNodes brings back every node, and waits until all replicas are in sync.
func (w *world) restoreNodes() {
	w.t.Helper()
	w.nodes()
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	w.must(w.real.Restore(ctx))
}

// user is the name of the test's user whose settings are in a file.
func (w *world) user(file string) string {
	return w.prefix + "-" + filepath.Base(file)
}

// login gives rights to the user of a properties file, and writes that file. See apache.Cluster.Grant.
func (w *world) login(file string, rights ...string) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	w.must(w.apache().Grant(ctx, w.user(file), rights...))
	w.must(os.WriteFile(w.path(file), []byte(w.real.LoginProperties(w.user(file))), 0o600))
}

// denials returns what the authorizer has logged about the user of a properties file.
func (w *world) denials(file string) []string {
	w.t.Helper()
	lines, err := w.apache().Denials(w.user(file))
	w.must(err)
	return lines
}
