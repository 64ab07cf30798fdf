package mcsink

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/urfave/cli/v2"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"pgregory.net/rapid"

	"kpipe/internal/app"
	"kpipe/internal/cli/schemaflags"
	"kpipe/internal/column"
	mc "kpipe/internal/maxcompute"
	"kpipe/internal/schema"
	"kpipe/internal/stream"
	"kpipe/internal/testenv"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// newTestEncoder returns an encoder for the table that the flags would create. Nothing is sent anywhere.
func newTestEncoder(t testing.TB, protoText string, args ...string) *encoder {
	t.Setenv("ALIBABA_CLOUD_ACCESS_KEY_ID", "id")
	t.Setenv("ALIBABA_CLOUD_ACCESS_KEY_SECRET", "secret")
	args = append(args, "--table=p.t", "--endpoint=unused")
	if protoText != "" {
		path := filepath.Join(t.TempDir(), "t.proto")
		if err := os.WriteFile(path, []byte(protoText), 0o666); err != nil {
			t.Fatal(err)
		}
		args = append(args, "--proto="+path, "--message=T")
	}
	var given *cli.Context
	parser := &cli.App{Flags: flags(), DisableSliceFlagSeparator: true, Action: func(c *cli.Context) error { given = c; return nil }}
	if err := parser.Run(append([]string{"kmc-sink"}, args...)); err != nil {
		t.Fatal(err)
	}
	target := &target{config: must(parseConfig(given, given.IsSet))}
	var types []protoreflect.MessageDescriptor
	if o := target.protobuf; o != nil {
		o.messages = must(schema.NewSources(app.NewEnv(t.Context(), "test", app.Host{}), schemaflags.Read(&app.Flags{Context: given})).Messages(schema.Value))
		types = append(types, o.messages.Descriptor())
	}
	_, table, err := target.design(must(target.wantedColumns(nil, types)))
	if err != nil {
		t.Fatal(err)
	}
	e := newEncoder(target.config, must(target.planFor(table, types)))
	e.now = time.Now()
	return e
}

func protoLine(message []byte) []byte {
	return append(stream.AppendBytes([]byte(`{"__topic__":"t","__value__":`), append([]byte{}, message...)), '}')
}

const wireProto = `syntax = "proto3";
message T {
  sint32 a = 1; string s = 2; repeated int64 list = 3; T next = 4; optional bool flag = 5; repeated T more = 6;
  oneof choice { int32 x = 7; T y = 8; }
  repeated fixed32 fixed = 9;
}`

// wireMessage draws legal encodings that no serializer would choose: fields out
// of order and repeated, messages in pieces, lists packed and not.
func wireMessage(t *rapid.T, depth int) []byte {
	var b []byte
	small := rapid.ByteRange(0, 127)
	for range rapid.IntRange(0, 6).Draw(t, "fields") {
		number := rapid.ByteRange(1, 9).Draw(t, "number")
		v := small.Draw(t, "value")
		switch packed := rapid.Bool().Draw(t, "packed"); {
		case number == 2 || number == 3 && packed:
			b = append(b, number<<3|2, 2, v, 'z')
		case number == 9 && packed:
			b = append(b, number<<3|2, 4, v, 0, 0, 1)
		case number == 9:
			b = append(b, number<<3|5, v, 0, 0, 1)
		case number%2 == 1:
			b = append(b, number<<3, v)
		case depth > 0:
			if inner := wireMessage(t, depth-1); len(inner) < 128 {
				b = append(append(b, number<<3|2, byte(len(inner))), inner...)
			}
		}
	}
	return b
}

// recordOf returns the record for a message, or "" if it is dirty.
func recordOf(e *encoder, message []byte) string {
	var row stream.Row
	var out output
	if row.Parse(protoLine(message)) != nil || e.encode(&row, &out) != nil {
		return ""
	}
	return string(out.rows.Data)
}

// plainForm is a message as Protobuf's own library reads and writes it.
func plainForm(e *encoder, message []byte) ([]byte, error) {
	decoded := dynamicpb.NewMessage(e.protobuf.messages.Descriptor())
	if err := proto.Unmarshal(message, decoded); err != nil {
		return nil, err
	}
	return proto.Marshal(decoded)
}

func TestWireFormatIsReadAsProtobufReadsIt(t *testing.T) {
	e := newTestEncoder(t, wireProto, "--max-depth=2")
	testenv.Check(t, func(t *rapid.T) {
		odd := wireMessage(t, 2)
		if got, want := recordOf(e, odd), recordOf(e, must(plainForm(e, odd))); got != want || got == "" {
			t.Fatalf("%x gave the record %x, and its plain form %x", odd, got, want)
		}
	})
}

func FuzzProtobuf(f *testing.F) {
	e := newTestEncoder(f, wireProto, "--max-depth=3")
	f.Add([]byte("\x08\x01\x12\x01a\x1a\x02\x01\x02\x22\x02\x38\x01"))
	f.Fuzz(func(t *testing.T, message []byte) {
		got := recordOf(e, message)
		if plain, err := plainForm(e, message); err == nil && got != "" && got != recordOf(e, plain) {
			t.Fatalf("%x gave the record %x, and its plain form %x", message, got, recordOf(e, plain))
		}
	})
}

func TestPlainDoubleAgreesWithTheFullParser(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		for range 50 {
			text := []byte(rapid.StringMatching(`-?\d{0,9}\.{0,2}\d{0,12}`).Draw(t, "text"))
			want, err := column.ParseFloat(text, 64)
			if got, ok := plainDouble(text); ok && (err != nil || math.Float64bits(got) != math.Float64bits(want)) {
				t.Fatalf("%s: got %v, want %v, %v", text, got, want, err)
			}
		}
	})
}

const orderProto = `syntax = "proto3";
import "google/protobuf/timestamp.proto";
message T {
  int64 event_id = 1; string user = 2; double price = 3; bool paid = 4; google.protobuf.Timestamp at = 5; Tag tag = 6; string note = 7;
}
message Tag { string desc = 1; int32 rank = 2; }`

// orders returns JSON objects of about 240 bytes.
func orders(n int) (objects [][]byte) {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"red", "parcel", "left", "at", "the", "door", "express", "gift", "fragile", "call", "before", "noon"}
	for i := range n {
		var note []byte
		for len(note) < 100 {
			note = append(append(note, words[random.IntN(len(words))]...), ' ')
		}
		objects = append(objects, fmt.Appendf(nil,
			`{"event_id":%d,"user":"u%07d","price":%d.%02d,"paid":true,"at":"2019-04-%02dT10:%02d:00Z","tag":{"desc":"t%d","rank":%d},"note":%q}`,
			1e9+i, random.IntN(1e7), random.IntN(1000), random.IntN(100), 1+i%28, i%60, i%50, i%7, note))
	}
	return objects
}

type workload struct {
	name  string
	e     *encoder
	lines [][]byte
}

func workloads(t testing.TB) []workload {
	jsonEncoder := func(partition string) *encoder {
		return newTestEncoder(t, "", partition, "--column=event_id:bigint", "--column=user:string", "--column=price:double",
			"--column=paid:boolean", "--column=at:timestamp_ntz", "--column=tag:struct<desc:string,rank:int>", "--column=note:string")
	}
	protobuf := workload{name: "protobuf", e: newTestEncoder(t, orderProto)}
	rows := orders(1000)
	for _, object := range rows {
		message := dynamicpb.NewMessage(protobuf.e.protobuf.messages.Descriptor())
		if err := protojson.Unmarshal(object, message); err != nil {
			t.Fatal(err)
		}
		protobuf.lines = append(protobuf.lines, protoLine(must(proto.Marshal(message))))
	}
	general := jsonEncoder("--partition=ds=1")
	general.walker = nil
	return []workload{
		{"json", jsonEncoder("--partition=ds=1"), rows}, {"json_by_day", jsonEncoder("--partition-by=at"), rows}, {"json_general", general, rows}, protobuf,
	}
}

// batch does all that a load does to rows before they go on the network.
func (w *workload) batch(t testing.TB, row *stream.Row, out *output, packer *mc.Packer) {
	out.Reset()
	for _, line := range w.lines {
		if err := row.Parse(line); err != nil {
			t.Fatal(err)
		}
		if err := w.e.encode(row, out); err != nil {
			t.Fatal(err)
		}
	}
	if packer != nil {
		must(packer.Pack(out.rows.Data))
	}
}

func TestEncodingAllocatesNothing(t *testing.T) {
	for _, w := range workloads(t) {
		var row stream.Row
		var out output
		if n := testing.AllocsPerRun(2, func() { w.batch(t, &row, &out, nil) }); n > 0 {
			t.Errorf("%s: %v allocations in a batch", w.name, n)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, w := range workloads(b) {
		b.Run(w.name, func(b *testing.B) {
			var row stream.Row
			var out output
			var packer mc.Packer
			b.ReportAllocs()
			for b.Loop() {
				w.batch(b, &row, &out, &packer)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(w.lines)), "ns/row")
		})
	}
}
