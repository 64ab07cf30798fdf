package delivery

import (
	"reflect"
	"testing"

	"kpipe/internal/stream"
)

// Users keep these files for good. The sample never changes: a new format gets one of its own.
func TestFormat1Opens(t *testing.T) {
	want := &State{
		ID:          "ZJ5XW2MD6RAK3TQ7ZJ5XW2MD6R",
		Source:      stream.Source{Cluster: "c1", Topics: "orders", Shard: "0/2", Start: "--since 2h"},
		Destination: "file /data/orders.ndjson",
		TopicIDs:    map[string]string{"orders": "ABEiM0RVZneImaq7zN3u_w"},
		Run:         "K3TQ7ZJ5XW2MD6RA",
		Done:        Wave{3, stream.Offsets{"orders": {0: 120, 2: 97}}, Receipt("4096")},
		Pending:     &Wave{4, stream.Offsets{"orders": {0: 150, 2: 97}}, Receipt("8192")},
	}
	if got, err := Load("testdata/format1.json"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
