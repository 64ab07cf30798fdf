package kafkasink

import (
	"bufio"
	"encoding/json"
	"os"
	"testing"

	"kpipe/internal/testenv"
)

func TestKeysLandWhereJavaPutsThem(t *testing.T) {
	f, err := os.Open(testenv.Data(t, "formats/samples/murmur2.ndjson"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = f.Close() }()
	cases := 0
	for lines := bufio.NewScanner(f); lines.Scan(); cases++ {
		var c struct {
			Key       string
			Murmur2   int32
			Partition map[int32]int32
		}
		if err := json.Unmarshal(lines.Bytes(), &c); err != nil {
			t.Fatal(err)
		}
		if got := int32(murmur2([]byte(c.Key))); got != c.Murmur2 {
			t.Errorf("murmur2(%q) = %d, want %d", c.Key, got, c.Murmur2)
		}
		for partitions, want := range c.Partition {
			if got := partitionOf([]byte(c.Key), partitions); got != want {
				t.Errorf("%q goes to partition %d of %d, want %d", c.Key, got, partitions, want)
			}
		}
	}
	if cases == 0 {
		t.Error("no cases")
	}
}
