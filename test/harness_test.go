package test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"kpipe/internal/sandbox/broker"
)

func TestCompactRemovesSupersededRecords(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	topic := w.prefix + "t"
	w.must(w.createTopic(broker.Topic{Name: topic, Partitions: 2, Configs: map[string]string{"cleanup.policy": "compact"}}))
	for _, key := range []string{"x", "x", "y", "x", "z"} {
		w.must(w.producer().ProduceSync(t.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte("v")}).FirstErr())
	}
	w.compact(topic)
	if rows := w.read("-t %s", topic); len(rows) != 3 || rows[0].Offset != 2 {
		t.Errorf("the records left are %v", rows)
	}
}
