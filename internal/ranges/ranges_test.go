package ranges

import (
	"slices"
	"strings"
	"testing"
	"time"

	"kpipe/internal/app"
)

func TestParseTime(t *testing.T) {
	now := time.Date(2020, 1, 10, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct{ zone, text, want string }{
		{"Asia/Shanghai", "20190416000000", "2019-04-15T16:00:00Z"},
		{"GMT+8", "2019-04-16 00:00:00", "2019-04-15T16:00:00Z"},
		{"-05:30", "2019-04-16T00:00", "2019-04-16T05:30:00Z"},
		{"+0800", "2019-04-16", "2019-04-15T16:00:00Z"},
		{"UTC", "20190416", "2019-04-16T00:00:00Z"},
		{"Asia/Shanghai", "2019-04-16T00:00:00.25+01:00", "2019-04-15T23:00:00.25Z"},
		{"UTC", "2019-04-16t00:00:00.0001z", "2019-04-16T00:00:00.001Z"},
		{"Asia/Shanghai", "1555372800000", "2019-04-16T00:00:00Z"},
		{"UTC", "250", "1970-01-01T00:00:00.25Z"},
		{"UTC", "@1000000000", "1970-01-12T13:46:40Z"},
		{"UTC", "2h", "2020-01-10T10:00:00Z"},
		{"UTC", "1d12h", "2020-01-09T00:00:00Z"},
		{"UTC", "now", "2020-01-10T12:00:00Z"},
		{"America/Sao_Paulo", "2018-11-04", "2018-11-04T03:00:00Z"}, // a day without a midnight
		{"America/Havana", "2019-11-03", "2019-11-03T04:00:00Z"},    // a day with two
		{"America/New_York", "2019-11-03 02:00:00", "2019-11-03T07:00:00Z"},
		{"America/New_York", "2019-11-03 01:30:00", "ambiguous in America/New_York: the clocks of America/New_York show that time twice; write 2019-11-03T01:30:00-04:00 or 2019-11-03T01:30:00-05:00"},
		{"America/New_York", "20190310023000", "the clocks of America/New_York skip that time"},
		{"UTC", "20190230000000", "impossible: day out of range"},
		{"UTC", "2019-04-16T25:00:00", "impossible: hour out of range"},
		{"UTC", "1555372800", "is ambiguous"},
		{"UTC", "202612", "write 2026-12-01 for that month"},
		{"UTC", "@202612", "1970-01-01T00:03:22.612Z"},
		{"UTC", "2026", "2026 was read as epoch milliseconds"},
		{"UTC", "261226", "261226 was read as epoch milliseconds"},
		{"UTC", "999999999", "999999999 was read as epoch milliseconds"},
		{"UTC", "1555372800.5", "is not a time"},
		{"UTC", "2026-12", "is not a time"},
		{"+08:00", "2019/04/16 08:00:00,5", "2019-04-16T00:00:00.5Z"},
		{"UTC", "yesterday", `"yesterday" is not a time`},
	} {
		zone, err := app.ParseZone(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		bound, err := ParseTime(c.text, zone, now)
		got := time.UnixMilli(bound.Millis).UTC().Format(time.RFC3339Nano) + bound.Warning
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s in %s: got %s, want %s", c.text, c.zone, got, c.want)
		}
	}
}

func TestTheMostSpecificPositionWins(t *testing.T) {
	list, err := ParsePositions([]string{"end", "0=010", "a=-5", "a:1=committed", "b:2=@7"})
	if err != nil {
		t.Fatal(err)
	}
	for target, want := range map[Target]Position{
		{"a", 0}: {Offset, 10}, {"a", 1}: {Kind: Committed}, {"a", 2}: {Last, 5}, {"b", 1}: {Kind: End}, {"b", 2}: {Time, 7},
	} {
		if got, _ := list.For(target.Topic, target.Partition); got != want {
			t.Errorf("%s: got %v, want %v", target, got, want)
		}
	}
	for _, bad := range []string{"start", "0=", "=1", "a:b=1", "1,2", "0=1,0=2", "--1"} {
		if _, err := ParsePositions(strings.Split(bad, ",")); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestSplitAndMergeAreInverses(t *testing.T) {
	whole := Range{"t", 1, 5, 28}
	pieces := slices.Collect(whole.Split(10))
	if want := []Range{{"t", 1, 5, 15}, {"t", 1, 15, 25}, {"t", 1, 25, 28}}; !slices.Equal(pieces, want) {
		t.Fatalf("got %v", pieces)
	}
	slices.Reverse(pieces)
	if got, err := Merge(pieces); err != nil || !slices.Equal(got, []Range{whole}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := Merge(append(pieces, Range{"t", 1, 27, 30})); err == nil {
		t.Error("an overlap was accepted")
	}
}

// Checkpoints of sharded jobs depend on these very values.
func TestShardsOfPartitionsNeverChange(t *testing.T) {
	var got []int
	for partition := range int32(4) {
		for index := range 3 {
			if (Shard{index, 3}).HasPartition("orders", partition) {
				got = append(got, index)
			}
		}
	}
	if want := []int{1, 2, 0, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
