package filestore

import (
	"errors"
	"path/filepath"
	"reflect"
	"testing"

	"kpipe/internal/delivery"
	"kpipe/internal/stream"
)

// Users keep these files for good. The sample never changes: a new format gets one of its own.
func TestFormat1Opens(t *testing.T) {
	want := &delivery.State{
		ID:          "ZJ5XW2MD6RAK3TQ7ZJ5XW2MD6R",
		Source:      stream.Source{Cluster: "c1", Topics: "orders", Shard: "0/2", Start: "--since 2h"},
		Destination: "file /data/orders.ndjson",
		TopicIDs:    map[string]string{"orders": "ABEiM0RVZneImaq7zN3u_w"},
		Run:         "K3TQ7ZJ5XW2MD6RA",
		Done:        delivery.Wave{Number: 3, Offsets: stream.Offsets{"orders": {0: 120, 2: 97}}, Receipt: delivery.Receipt("4096")},
		Pending:     &delivery.Wave{Number: 4, Offsets: stream.Offsets{"orders": {0: 150, 2: 97}}, Receipt: delivery.Receipt("8192")},
	}
	if got, err := New("testdata/format1.json").Load(t.Context()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestACopyWithALostWaveIsOlderThanItsSuccessor(t *testing.T) {
	store := New(filepath.Join(t.TempDir(), "ckpt"))
	if err := store.Acquire(t.Context()); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = store.Close() }()
	done := delivery.Wave{Number: 1, Offsets: stream.Offsets{"t": {0: 1}}}
	first := &delivery.State{ID: "ID", Done: done, Pending: &delivery.Wave{Number: 2, Offsets: stream.Offsets{"t": {0: 5}}}}
	lost := &delivery.State{ID: "ID", Done: done}
	second := &delivery.State{ID: "ID", Done: done, Pending: &delivery.Wave{Number: 2, Offsets: stream.Offsets{"t": {0: 9}}}}
	for _, s := range []*delivery.State{first, lost, second} {
		if err := errors.Join(store.Save(t.Context(), s), store.RefuseOlder(s)); err != nil {
			t.Fatal(err)
		}
	}
	if store.RefuseOlder(first) == nil || store.RefuseOlder(lost) == nil {
		t.Error("an older state was accepted")
	}
}
