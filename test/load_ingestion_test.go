package test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"
)

func TestIngestionTimeIsTheTimeOfLoadingInUTC(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	const ingestion = "AUTO PARTITIONED BY (trunc_time(_partitiontime, 'day') AS dt) TBLPROPERTIES ('ingestion_time_partition'='true')"
	type row struct {
		ID   int
		Time string `json:"_partitiontime"`
		Day  string `json:"dt"`
	}
	load := func(definition, input, flags string) (loaded row) {
		w.must(w.maxCompute().Exec("DROP TABLE IF EXISTS t; CREATE TABLE t " + definition))
		w.must(os.WriteFile(w.path("in"), []byte(input+"\n"), 0o666))
		sink := words("kmc-sink --table t --timezone Pacific/Kiritimati --max-time 2020-01-01 %s", flags)
		sink.stdin = w.path("in")
		w.run(sink)
		rows, err := w.maxCompute().Rows("t")
		w.must(err)
		w.must(json.Unmarshal([]byte(strings.Join(rows, "")), &loaded))
		return loaded
	}
	const seconds = "2006-01-02T15:04:05"
	for _, c := range []struct{ definition, input, flags, layout string }{
		{"(id BIGINT, _partitiontime TIMESTAMP_NTZ) " + ingestion, `{"id":1}`, "", seconds},
		{"(_partitiontime TIMESTAMP NOT NULL, id BIGINT) " + ingestion, `{"_partitiontime":null,"id":1}`, "", seconds},
		{"(_partitiontime DATETIME, id BIGINT) " + ingestion, `{"other":1}`, "--by-position", seconds},
		{"(id BIGINT, _partitiontime DATE) " + ingestion, `{"id":1,"new":2}`, "--evolve", time.DateOnly},
		{"(id BIGINT) AUTO PARTITIONED BY (trunc_time(current_timestamp_ntz(), 'day') AS dt)", `{"id":1}`, "", ""},
	} {
		before := time.Now().UTC()
		got := load(c.definition, c.input, c.flags)
		after := time.Now().UTC()
		isNow := func(text, layout string) bool {
			return before.Format(layout) <= text && text[:len(layout)] <= after.Format(layout)
		}
		if got.ID != 1 || !isNow(got.Time, c.layout) || !isNow(got.Day, time.DateOnly) {
			t.Errorf("%s: got %+v at %s", c.definition, got, after)
		}
	}

	own := load("(id BIGINT, _partitiontime TIMESTAMP) "+ingestion, `{"id":1,"_partitiontime":"2019-04-16T09:30:00Z"}`, "")
	if own != (row{1, "2019-04-16T09:30:00Z", "2019-04-16"}) {
		t.Errorf("a row with its own time became %+v", own)
	}
	ordinary := load("(id BIGINT, _partitiontime TIMESTAMP) AUTO PARTITIONED BY (trunc_time(_partitiontime, 'day') AS dt)", `{"id":1}`, "")
	if ordinary != (row{1, "", "__NULL__"}) {
		t.Errorf("without the property, a row became %+v", ordinary)
	}
}
