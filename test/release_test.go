package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/twmb/franz-go/pkg/kgo"

	"kpipe/internal/sandbox/broker"
)

// A release is a folder of what one release offered and stored. See testdata/release/README.md.
type release string

func (r release) path(name string) string { return filepath.Join(string(r), name) }

func (r release) read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(r.path(name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func (r release) glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(r.path(pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", r.path(pattern), err)
	}
	return paths
}

func forEachRelease(t *testing.T, test func(t *testing.T, r release)) {
	t.Parallel()
	for _, flags := range release(filepath.Join(root, "testdata", "release")).glob(t, "*/"+flagsFile) {
		dir := filepath.Dir(flags)
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, release(dir)) })
	}
}

func TestReleasedScripts(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r release) {
		for _, file := range r.glob(t, "*.txtar") {
			t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
				t.Parallel()
				runScript(t, clients()[0], file)
			})
		}
	})
}

// fillAwkward makes the topic that the dumps were read from.
func (w *world) fillAwkward() {
	w.must(w.broker().CreateTopic(broker.Topic{Name: "awkward", Partitions: 2}))
	type h = kgo.RecordHeader
	records := []*kgo.Record{
		{Key: []byte("k"), Value: []byte(`{"id":7328334202200869666,"price":4.50,"tag":{"desc":"中文"}}`)},
		{},
		{Key: []byte{}, Value: []byte{}},
		{Key: []byte("tombstone")},
		{Key: []byte("null"), Value: []byte("null")},
		{Key: []byte("12"), Value: []byte("1e400")},
		{Key: []byte(`{"id":1}`), Value: []byte(`"a JSON string"`)},
		{Value: []byte(" { \"spaced\" :\n1 } ")},
		{Value: []byte(`{"a":1,"a":2,"half":"\ud800"}`)},
		{Value: []byte("text\twith\r\n\x00 \"quotes\" \\ <&> \u2028 \ufeff 😀")},
		{Key: []byte{0, 0xff}, Value: []byte{0xc3, 0x28, 0xed, 0xa0, 0x80}},
		{Key: []byte(`{"__base64__":"AP8="}`), Value: []byte(`{"__base64__":"AP8="}`)},
		{Value: []byte(`{"__wave__":1,"last":true}`)},
		{Value: []byte(`{"__key__":"inner","__value__":1}`)},
		{Value: []byte("repeated headers"), Headers: []h{{Key: "a", Value: []byte("1")}, {Key: "b", Value: []byte(`{"x":1}`)}, {Key: "a", Value: []byte("2")}}},
		{Value: []byte("header values"), Headers: []h{{Key: "null"}, {Key: "empty", Value: []byte{}}, {Key: "bytes", Value: []byte{0xff, 0}}}},
		{Value: []byte("header names"), Headers: []h{{Key: "", Value: []byte("1")}, {Key: "a\x00b", Value: []byte("2")}, {Key: "\xff", Value: []byte("3")}}},
	}
	for i, r := range records {
		r.Topic, r.Partition, r.Timestamp = "awkward", int32(i%2), time.UnixMilli(1555425000000+int64(i))
	}
	w.must(w.producer().ProduceSync(w.t.Context(), records...).FirstErr())
}

// sameRows ignores order, which is not fixed between partitions. Each line names its offset.
func (w *world) sameRows(what, got, want string) {
	w.t.Helper()
	sorted := func(text string) []byte { return []byte(strings.Join(slices.Sorted(strings.Lines(text)), "")) }
	if d := diff.Diff("want", sorted(want), "got", sorted(got)); d != nil {
		w.t.Errorf("%s:\n%s", what, d)
	}
}

func TestReleasedDumps(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r release) {
		forEachClient(t, func(w *world) {
			dump := r.read(w.t, "dump.ndjson")
			w.fillAwkward()
			w.sameRows("the same records", w.run(words("kcat-read -t awkward")), dump)
			w.sameRows("the plan", w.run(stage{args: []string{"kcat-read", "--ranges", r.path("plan.ndjson")}}), dump)

			for file, flags := range map[string]string{"dump.ndjson": "", "dump-marks.ndjson": "--atomic"} {
				w.must(w.restart(broker.Options{Topics: []broker.Topic{{Name: "awkward", Partitions: 2}}}))
				// Through a pipe, only the last mark proves to --atomic that the input is whole.
				w.run(stage{args: []string{"kproj"}, stdin: r.path(file)}, words("kwrite -t awkward --keep-partition %s", flags))
				w.sameRows(file+", restored", w.run(words("kcat-read -t awkward")), dump)
			}
		})
	})
}
