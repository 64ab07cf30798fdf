package kafkasink

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"kpipe/internal/app"
	"kpipe/internal/format"
	"kpipe/internal/format/formats"
	"kpipe/internal/kafka"
	"kpipe/internal/sink/kafka/message"
	"kpipe/internal/stream"
	"kpipe/internal/testenv"
	"kpipe/internal/value"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func formatNamed(name string) *formats.Format {
	choice, _ := formats.Encodable().Find(name)
	return choice.Format
}

// workerOf returns a worker for a topic of one partition.
func workerOf(t *testing.T, o message.Options) *worker {
	r := &routes{
		Options: &Options{Message: o, Partition: AnyPartition}, sizeLimits: sizeLimits{maxBatchBytes: defaultMaxBytes},
		defaultTopic: newTopic(kafka.Topic{Name: "t", Partitions: 1}, map[string]string{"max.message.bytes": "1048588"}, 0),
	}
	layout := must(message.NewLayout(app.NewEnv(t.Context(), "kwrite", app.Host{}), o))
	return newWorker(r, layout, func(*kafka.Message) error { return nil })
}

// buildLines returns the batch for some rows, none of which may be dirty.
func buildLines(t interface{ Fatal(...any) }, w *worker, lines ...string) *batch {
	out := &batch{}
	for _, line := range lines {
		if err := buildLine(w, line, out); err != nil {
			t.Fatal(line, ": ", err)
		}
	}
	return out
}

func buildLine(w *worker, line string, out *batch) error {
	var row stream.Row
	if err := row.Parse([]byte(line)); err != nil {
		return err
	}
	return w.process(&row, out)
}

func TestAWorkerAllocatesNothing(t *testing.T) {
	w, out := workerOf(t, message.Options{}), &batch{}
	var row stream.Row
	if err := row.Parse([]byte(`{"__key__":"k","a":1}`)); err != nil {
		t.Fatal(err)
	}
	step := func() {
		out.Reset()
		if err := w.process(&row, out); err != nil {
			t.Fatal(err)
		}
	}
	if n := testing.AllocsPerRun(100, step); n != 0 {
		t.Errorf("%v allocations a row", n)
	}
}

func drawBytes(t *rapid.T, label string) []byte {
	return rapid.OneOf(
		rapid.Just([]byte(nil)), rapid.Just([]byte{}), rapid.SliceOfN(rapid.Byte(), 1, 200),
		rapid.Map(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"null", `{"a": 1}`, `[1]`, `{"__base64__":"AA=="}`})), func(s string) []byte { return []byte(s) }),
	).Draw(t, label)
}

func drawRecord(t *rapid.T) stream.Record {
	r := stream.Record{Topic: "t", Timestamp: rapid.Int64().Draw(t, "time"), Key: drawBytes(t, "key"), Value: drawBytes(t, "value")}
	for range rapid.IntRange(0, 3).Draw(t, "headers") {
		r.Headers = append(r.Headers, stream.Header{Key: append([]byte{}, drawBytes(t, "name")...), Value: drawBytes(t, "header")})
	}
	return r
}

func TestCopyKeepsEveryByte(t *testing.T) {
	b := workerOf(t, message.Options{KeepPartition: true})
	testenv.Check(t, func(t *rapid.T) {
		want := drawRecord(t)
		line, _ := stream.AppendRecord(nil, &want)
		if got := buildLines(t, b, string(bytes.TrimSpace(line))).messages[0].Record; !reflect.DeepEqual(got, want) {
			t.Fatalf("%s became %+v", line, got)
		}
	})
}

func decode(t *rapid.T, name string, o *format.DecodeOptions, message []byte) string {
	f, _ := formats.Decodable().Find(name)
	d, err := f.OpenDecoder(o)
	if err != nil {
		t.Fatal(err)
	}
	text, err := d.AppendJSON(nil, message)
	if err != nil {
		t.Fatalf("%s: %v", message, err)
	}
	return string(text)
}

func TestNumbersRoundTrip(t *testing.T) {
	for name, numbers := range map[string]*rapid.Generator[string]{
		"short":   rapid.Map(rapid.Int16(), func(n int16) string { return fmt.Sprint(n) }),
		"integer": rapid.Map(rapid.Int32(), func(n int32) string { return fmt.Sprint(n) }),
		"long":    rapid.Map(rapid.Int64(), func(n int64) string { return fmt.Sprint(n) }),
		"float":   rapid.Map(rapid.Uint32(), func(n uint32) string { return string(value.AppendFloat(nil, float64(math.Float32frombits(n)), 32)) }),
		"double":  rapid.Map(rapid.Float64(), func(f float64) string { return string(value.AppendFloat(nil, f, 64)) }),
	} {
		b := workerOf(t, message.Options{ValueType: must(message.ParseSerializer(name))})
		testenv.Check(t, func(t *rapid.T) {
			want := numbers.Draw(t, name)
			if got := decode(t, name, &format.DecodeOptions{}, buildLines(t, b, `{"__value__":`+want+`}`).messages[0].Value); got != want {
				t.Fatalf("%s came back as %s", want, got)
			}
		})
	}
}

const tableFields = "id:bigint,name:string,price:decimal(30,4),ok:boolean,day:date,at:timestamp_tz,raw:bytes,tags:array<int>"

// anySecond favours those whose milliseconds look like yyyyMMdd or yyyyMMddHHmmss.
var anySecond = rapid.OneOf(rapid.Int64Range(-2e9, 25e10), rapid.SampledFrom([]int64{20190, 86400, 20190416000}))

// drawColumns returns the members of a row of tableFields, as kproj writes them.
func drawColumns(t *rapid.T, names *rapid.Generator[string], seconds *rapid.Generator[int64], tick time.Duration) string {
	orNull := func(text string) string {
		if rapid.IntRange(0, 3).Draw(t, "null") == 3 {
			return "null"
		}
		return text
	}
	when := time.Unix(seconds.Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanos")).UTC().Truncate(tick)
	return fmt.Sprintf(`"id":%d,"name":%s,"price":%s,"ok":%s,"day":%s,"at":%s,"raw":%s,"tags":%s`,
		rapid.SampledFrom([]int64{1, math.MaxInt64}).Draw(t, "id"),
		orNull(string(stream.AppendString(nil, []byte(names.Draw(t, "name"))))),
		orNull(rapid.StringMatching(`-?[1-9][0-9]{0,24}\.[0-9]{4}`).Draw(t, "price")),
		orNull(strconv.FormatBool(rapid.Bool().Draw(t, "ok"))),
		orNull(when.Format(`"`+time.DateOnly+`"`)), orNull(`"`+when.Format(time.RFC3339Nano)+`"`),
		orNull(string(stream.AppendBase64(nil, rapid.SliceOfN(rapid.Byte(), 1, 20).Draw(t, "raw")))),
		orNull(fmt.Sprintf("[%d]", rapid.Int32().Draw(t, "tag"))))
}

func decoderOptions(declared string) *format.DecodeOptions {
	return &format.DecodeOptions{Fields: must(value.ParseFields(declared))}
}

func TestRealtimeJSONRoundTrips(t *testing.T) {
	// Plain JSON has no types, so 14 digits, the milliseconds of the years 2286 to 5138, may be yyyyMMddHHmmss.
	seconds := anySecond.Filter(func(s int64) bool { return s < 1e10 || s >= 1e11 })
	o := decoderOptions(tableFields)
	b := workerOf(t, message.Options{Format: formatNamed("json"), Conversion: message.Realtime, Fields: o.Fields})
	testenv.Check(t, func(t *rapid.T) {
		want := "{" + drawColumns(t, rapid.String(), seconds, time.Nanosecond) + "}"
		if got := decode(t, "json", o, buildLines(t, b, want).messages[0].Value); got != want {
			t.Fatalf("%s came back as %s", want, got)
		}
	})
}

func TestTextRoundTrips(t *testing.T) {
	declared := strings.Replace(tableFields, "array<int>", "string", 1)
	o := decoderOptions(declared)
	o.Delimiter = "\x01#\x01#"
	b := workerOf(t, message.Options{Format: formatNamed("text"), Delimiter: []byte(o.Delimiter)})
	testenv.Check(t, func(t *rapid.T) {
		columns, _, _ := strings.Cut(drawColumns(t, rapid.StringMatching(`[a-zé"\\\t\n,]+`), anySecond, time.Nanosecond), `,"raw":`)
		want := "{" + columns + `,"raw":{"__base64__":"AP8="},"tags":null}`
		if got := decode(t, "tsv", o, buildLines(t, b, want).messages[0].Value); got != want {
			t.Fatalf("%s came back as %s", want, got)
		}
	})
}

// However the rows are cut into batches, each format gives the same changes back.
func TestChangesRoundTrip(t *testing.T) {
	for _, flags := range []string{"dataworks_json", "canal_json", "debezium_json", "debezium_json --envelope"} {
		t.Run(flags, func(t *testing.T) {
			mode, envelope := strings.CutSuffix(flags, " --envelope")
			o, key := decoderOptions(tableFields), must(message.ParseRefs("primary-key", []string{"id"}))
			b := workerOf(t, message.Options{Format: formatNamed(mode), Fields: o.Fields, Key: key, Changes: message.ChangeOptions{PrimaryKey: key, Envelope: envelope}})
			o.KeepDDL = true
			testenv.Check(t, func(t *rapid.T) {
				rows, want := drawChanges(t, mode)
				var got []string
				collect := func(out *batch) {
					for _, m := range out.messages {
						got = slices.AppendSeq(got, strings.SplitSeq(strings.TrimSuffix(decode(t, mode, o, m.Value), "\n"), "\n"))
					}
				}
				p, in := &updateJoiner{encoder: b.builder.ChangeEncoder}, &batch{}
				for i, row := range rows {
					if err := buildLine(b, row, in); err != nil {
						t.Fatal(err)
					}
					if i == len(rows)-1 || rapid.Bool().Draw(t, "cut") {
						collect(must(p.join(in)))
						in.Reset()
					}
				}
				collect(p.release())
				if !slices.Equal(got, want) {
					t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
				}
			})
		})
	}
}

// eventTimes are the milliseconds up to the year 9999, but for those of ten digits, which are read as seconds.
var eventTimes = rapid.OneOf(rapid.Int64Range(1, 1e9-1), rapid.Int64Range(1e10, 253402300799999))

// drawChanges returns change rows, and what they should come back as.
func drawChanges(t *rapid.T, mode string) (rows, want []string) {
	tick := time.Nanosecond
	if mode == "dataworks_json" {
		tick = time.Millisecond
	}
	for i := range rapid.IntRange(1, 6).Draw(t, "changes") {
		head := fmt.Sprintf(`","__database__":"d\"b","__table__":"t%d","__event_time__":%d,`, i, eventTimes.Draw(t, "time"))
		add := func(op, back, columns string) {
			if mode == "dataworks_json" { // it has a way to say half of an update
				back = op
			}
			rows = append(rows, `{"__op__":"`+op+head+columns+"}")
			want = append(want, `{"__op__":"`+back+head+`"__value__":{`+columns+"}}")
		}
		first, second := drawColumns(t, rapid.String(), anySecond, tick), drawColumns(t, rapid.String(), anySecond, tick)
		switch op := rapid.SampledFrom([]string{"+I", "-D", "update", "-U", "+U", "DDL"}).Draw(t, "op"); {
		case op == "DDL":
			row := `{"__op__":"DDL` + head + `"__ddl__":"alter table \"t\"\nadd w int","__value__":null}`
			rows, want = append(rows, row), append(want, row)
		case op == "update" && first[:6] == second[:6]:
			add("-U", "-U", first)
			add("+U", "+U", second)
		case op == "update": // of the key
			add("-U", "-D", first)
			add("+U", "+I", second)
		default:
			add(op, map[string]string{"+I": "+I", "+U": "+I", "-D": "-D", "-U": "-D"}[op], first)
		}
	}
	return rows, want
}

func TestAnUpdateTooLargeForOneMessageGoesAsTwo(t *testing.T) {
	b := workerOf(t, message.Options{Format: formatNamed("debezium_json")})
	b.routes.defaultTopic.maxBytes = 1000
	half := func(op, letter string) string {
		return `{"__op__":"` + op + `","v":"` + strings.Repeat(letter, 600) + `"}`
	}
	out := must((&updateJoiner{encoder: b.builder.ChangeEncoder}).join(buildLines(t, b, half("-U", "a"), half("+U", "b"))))
	if out.Len() != 2 || !bytes.Contains(out.messages[0].Value, []byte(`"op":"d"`)) || !bytes.Contains(out.messages[1].Value, []byte(`"op":"c"`)) {
		t.Errorf("got %d messages, the first %s", out.Len(), out.messages[0].Value)
	}
}
