package kwrite

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"kpipe/internal/app"
	"kpipe/internal/sink/kafka/message"
	"kpipe/internal/stream"
)

// A builder makes the messages that some flags ask for.
type builder struct {
	*message.Builder
	stderr  bytes.Buffer
	row     stream.Row
	memory  message.Memory
	record  stream.Record
	details message.Details
}

func builderOf(t testing.TB, args ...string) *builder {
	t.Helper()
	o, err := optionsOf(append([]string{"-t", "t"}, args...)...)
	if err != nil {
		t.Fatal(err)
	}
	b := new(builder)
	layout, err := message.NewLayout(app.NewEnv(t.Context(), "kwrite", app.Host{Stderr: &b.stderr}), o.Message)
	if err != nil {
		t.Fatal(err)
	}
	b.Builder = layout.NewBuilder()
	return b
}

// build returns a record that lasts until the next call.
func (b *builder) build(line []byte) (*stream.Record, error) {
	b.memory.Reset()
	b.record = stream.Record{Topic: "t"}
	if err := b.row.Parse(line); err != nil {
		return &b.record, err
	}
	_, err := b.Start(&b.row)
	if err == nil {
		err = b.Build(&b.record, &b.details, &b.memory)
	}
	if err != nil {
		b.Rejected()
	}
	return &b.record, err
}

func TestKeyAndValue(t *testing.T) {
	const record = `{"__topic__":"x","__key__":"k","__value__":{"id":7,"tag":{"desc":"d"},"no":null}}`
	const tombstone = `{"__topic__":"x","__key__":null,"__value__":null}`
	for _, c := range []struct{ flags, row, want string }{
		{"--key tag.desc,id,'a,b' --value tag", record, `"d,7,a,b" "{\"desc\":\"d\"}"`},
		{"--mode text --key 0", record, `"7" "7\t{\"desc\":\"d\"}\t"`},
		{"--mode json --conversion offline", record, `"k" "{\"id\":\"7\",\"tag\":\"{\\\"desc\\\":\\\"d\\\"}\",\"no\":null}"`},
		{"--mode json", `{"__topic__":"x","__value__":"{\n\"a\": 1}"}`, `null "{\"a\":1}"`},
		{"--mode json", `{"__topic__":"x","__value__":"5"}`, "not a JSON object"},
		{"--mode json", `{"__topic__":"x","__value__":"{\"id\":1,\"name\":\"ab"}`, "invalid JSON"},
		{"--mode text", `{"__key__":"k","__value__":"v"}`, `null "k\tv"`},
		{"--mode text", `{"a":null}`, `null ""`},
		{"--mode text", tombstone, `null null`},
		{"--value id", tombstone, `null null`},
		{"--value no", record, `"k" null`},
		{"--value typo --null-value 1 --value-type short", record, `"k" "\x00\x01"`},
		{"--null-key K --null-value V", tombstone, `"K" "V"`},
		{"--null-key K", `{"a":1}`, `null "{\"a\":1}"`},
		{"--key 2", `{"a":1,"b":2}`, "the row has 2 columns"},
		{"--key a,b", `{"a":null,"b":null}`, `"," "{\"a\":null,\"b\":null}"`},
		{"--key-type long --value-type double", `{"__key__":"258","__value__":1.5}`, `"\x00\x00\x00\x00\x00\x00\x01\x02" "?\xf8\x00\x00\x00\x00\x00\x00"`},
		{"--value-type float", `{"__value__":1.5}`, `null "?\xc0\x00\x00"`},
		{"--value-type float", `{"__value__":1e39}`, "out of range"},
		{"--value-type long", `{"__value__":18446744073709551615}`, "out of range"},
		{"--value-type integer", `{"__value__":1.5}`, "digits after the point"},
		{"--value-type string", `{"__value__":{"__base64__":"/w=="}}`, "not UTF-8"},
		{"--value at --value-type long --fields at:timestamp", `{"at":"1970-01-01 00:00:01"}`, `null "\x00\x00\x00\x00\x00\x00\x03\xe8"`},
		{"--keep-partition", `{"__partition__":0,"a":1}`, `null "{\"a\":1}"`},
		{"--fields p:decimal(4,2),d:date", `{"p":"1.5","d":20190416}`, `null "{\"p\":1.50,\"d\":\"2019-04-16\"}"`},
		{"--fields d:date --timezone +08:00", `{"d":1555344000000}`, `null "{\"d\":\"2019-04-16\"}"`},
		{"--fields at:timestamp --conversion realtime", `{"at":"1969-12-31 23:59:59.9999995"}`, `null "{\"at\":-0.000500}"`},
		{"--fields at:timestamp", `{"at":"soon"}`, `column at: cannot read "soon" as a time`},
		{"--mode json --column a:b: --column n:json_number", `{"x":1,"y":"007"}`, `null "{\"a:b\":1,\"n\":7}"`},
		{"--mode json --column m:JSON_MAP", `{"x":"[1]"}`, "JSON of another kind"},
		{"--mode json --column a:JSON_ARRAY", `{"x":"[1"}`, "invalid JSON"},
		{"--mode json --column b:JSON_BOOL", `{"x":"yes"}`, "as JSON_BOOL"},
		{"--mode canal_json", `{"__op__":"U","a":1}`, "not +I, -U, +U or -D"},
		{"--key 0", `{"a":1,"b":2,"a":3}`, `"3" "{\"a\":3,\"b\":2}"`},
		{"--mode text", `{"a":1,"b":2,"a":3}`, `null "3\t2"`},
		{"--mode text", `{"__topic__":"x","__value__":{"a":1,"b":2,"a":3}}`, `null "3\t2"`},
		{"", `{"__topic__":"x","__value__":{"a":1,"a":3}}`, `null "{\"a\":1,\"a\":3}"`},
		{"--key a --key-type smallint --value b --value-type binary", `{"a":1,"b":"x"}`, `"\x00\x01" "x"`},
		{"--value-type varchar(2)", `{"__value__":"abc"}`, "it has 3 characters"},
		{"--mode json --column p:decimal(4,2) --column ok:bool --column r:row<n:int>", `{"x":"1.5","y":1,"z":["2"]}`, `null "{\"p\":1.50,\"ok\":true,\"r\":{\"n\":2}}"`},
		{"--mode canal_json", tombstone, "it is a tombstone"},
	} {
		r, err := builderOf(t, strings.Fields(c.flags)...).build([]byte(c.row))
		if c.want[0] != '"' && !strings.HasPrefix(c.want, "null") {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s on %s: error %v, want %s", c.flags, c.row, err, c.want)
			}
		} else if got := spell(r.Key) + " " + spell(r.Value); err != nil || got != c.want {
			t.Errorf("%s on %s: got %s, %v; want %s", c.flags, c.row, got, err, c.want)
		}
	}
}

// Each case is what becomes of the column a: its key, value or timestamp, or an error; and then the warning, if any.
func TestTimes(t *testing.T) {
	const newYork, skipped, repeated, zoned = " --timezone America/New_York", `"2019-03-10 02:30:00"`, `"2019-11-03 01:30:00"`, `"2019-04-16T10:00:00+08:00"`
	for _, c := range []struct{ flags, a, want, warning string }{
		{"--fields a:timestamp_tz" + newYork, skipped, "skip that time", ""},
		{"--fields a:timestamp_tz --conversion offline" + newYork, repeated, "show that time twice", ""},
		{"--fields a:timestamp" + newYork, skipped, `{"a":"2019-03-10T02:30:00"}`, ""},
		{"--fields a:timestamp --conversion realtime" + newYork, skipped, "skip that time", ""},
		{"--fields a:timestamp --conversion realtime" + newYork, `"2019-11-03T01:30:00-05:00"`, `{"a":1572762600000}`, ""},
		{"--fields a:timestamp --value a --value-type bigint" + newYork, repeated, "show that time twice", ""},
		{"--fields a:timestamp --mode debezium_json" + newYork, skipped, "skip that time", ""},
		{"--fields a:timestamp --mode canal_json" + newYork, skipped, `"a":"2019-03-10 02:30:00"`, ""},
		{"--timestamp a" + newYork, skipped, "skip that time", ""},

		{"--fields a:datetime", zoned, `{"a":"2019-04-16T02:00:00"}`, "was dropped"},
		{"--fields a:timestamp_tz --conversion offline", zoned, `{"a":"2019-04-16 02:00:00"}`, "was dropped"},
		{"--fields a:timestamp --mode canal_json", zoned, `"a":"2019-04-16 02:00:00"`, "was dropped"},
		{"--fields a:timestamp --mode dataworks_json", zoned, `"a":1555380000000`, ""},
		{"--fields a:timestamp --timezone Asia/Shanghai", zoned, `{"a":"2019-04-16T10:00:00"}`, ""},
		{"--fields a:timestamp_tz --timezone Asia/Tokyo", zoned, `{"a":"2019-04-16T11:00:00+09:00"}`, ""},
		{"--fields a:row<b:timestamp> --timezone Asia/Tokyo", `{"b":` + zoned + `}`, `{"a":{"b":"2019-04-16T11:00:00"}}`, ""},
		{"--fields a:date --conversion realtime" + newYork, zoned, `{"a":1555300800000}`, ""},
		{"--fields a:date --conversion realtime --timezone America/Sao_Paulo", `"2018-11-04"`, `{"a":1541300400000}`, ""},

		{"--timestamp a", "1555372800", "at 1555372800 ", "if it counts seconds"},
		{"--timestamp a", "20190416143000", "at 1555425000000 ", ""},
		{"--timestamp a:timestamp(seconds)", "1555372800", `at 1555372800000 {"a":1555372800}`, ""},
		{"--timestamp a:timestamp(dd/MM/yyyy) --timezone +08:00", `"16/04/2019"`, "at 1555344000000 ", ""},
		{"--timestamp a --fields a:bigint(seconds)", zoned, `at 1555380000000 {"a":1555380000}`, ""},
		{"--fields a:timestamp(micros)", "1555372800000001", `{"a":"2019-04-16T00:00:00.000001"}`, ""},
		{"--fields a:string(yyyyMMdd)", "1555372800000", `{"a":"20190416"}`, ""},
		{"--mode json --column b:string(HH:mm) --fields a:timestamp(seconds)", "1555380000", `{"b":"02:00"}`, ""},
		{"--key __timestamp__ --fields __timestamp__:timestamp", `1,"__timestamp__":20190416`, "1970-01-01T05:36:30.416 at 20190416 ", ""},
	} {
		b := builderOf(t, strings.Fields(c.flags)...)
		r, err := b.build([]byte(`{"a":` + c.a + `}`))
		got := fmt.Sprintf("%s at %d %s", r.Key, r.Timestamp, r.Value)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) || !regexp.MustCompile(cmp.Or(c.warning, "^$")).Match(b.stderr.Bytes()) {
			t.Errorf("%s on %s: got %s and the warning %q; want %s and %q", c.flags, c.a, got, &b.stderr, c.want, c.warning)
		}
	}
}

func spell(b []byte) string {
	if b == nil {
		return "null"
	}
	return fmt.Sprintf("%q", b)
}

var pad = strings.Repeat("x", 130)

// paths are the common ways from a row to a message.
var paths = []struct{ name, flags, row string }{
	{"copy", "", `{"__topic__":"orders","__partition__":0,"__offset__":41,"__timestamp__":1555372800000,"__key__":"user-1234","__headers__":[{"key":"h","value":"v"}],` +
		`"__value__":{"event_id":7328334202200869666,"price":12.50,"paid":true,"tag":{"desc":"a \"b\""},"note":"` + pad + `"}}`},
	{"flat", "", flatRow},
	{"text", "--mode text --key 0", flatRow},
	{"json", "--mode json --key event_id --conversion offline", flatRow},
	{"times", "--fields at:timestamp,zoned:timestamp_tz,day:date --conversion offline --timestamp at", `{"at":1555372800000,"zoned":"2019-04-16T10:00:00Z","day":"2019-04-16"}`},
	{"dataworks", "--mode dataworks_json --primary-key event_id", flatRow},
}

var flatRow = `{"__key__":"user-1234","event_id":7328334202200869666,"price":12.50,"paid":true,"desc":"a \"b\"","note":"` + pad + `"}`

func stepOf(t testing.TB, flags, text string) func() {
	b, line := builderOf(t, strings.Fields(flags)...), []byte(text)
	return func() {
		if _, err := b.build(line); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRowsAllocateNothing(t *testing.T) {
	for _, p := range paths {
		step := stepOf(t, p.flags, p.row)
		for range 1000 {
			step()
		}
		if n := testing.AllocsPerRun(1000, step); n != 0 {
			t.Errorf("%s: %v allocations a row", p.name, n)
		}
	}
}

func BenchmarkRowToMessage(b *testing.B) {
	for _, p := range paths {
		b.Run(p.name, func(b *testing.B) {
			step := stepOf(b, p.flags, p.row)
			b.SetBytes(int64(len(p.row)))
			b.ReportAllocs()
			for b.Loop() {
				step()
			}
		})
	}
}

func FuzzBuild(f *testing.F) {
	var builders []*builder
	for _, flags := range []string{
		"--header a=b --key-type short", "--mode text --key 0,a.b --conversion realtime --fields a:timestamp,b:bytes", "--timestamp a --value b --value-type double",
		"--mode json --column a:string(yyyy) --column b:row<c:date> --fields a:timestamp(seconds) --timezone America/New_York",
		"--mode json --column a:JSON_MAP --column b:JSON_NUMBER --column c:JSON_HEX --column d:JSON_STRING", "--mode json --conversion offline --fields a:date",
		"--mode dataworks_json --fields a:timestamp_tz", "--mode canal_json --primary-key a", "--mode debezium_json --envelope --fields b:date,c:double",
	} {
		builders = append(builders, builderOf(f, strings.Fields(flags)...))
	}
	for _, p := range paths {
		f.Add(p.row)
	}
	f.Add(`{"__op__":"-U","__table__":"t","a":"2019-04-16 00:00:00","b":{"__base64__":"AP8="},"c":1e3}`)
	f.Add(`{"__ddl__":"/* x */ drop table t","__event_time__":5}`)
	f.Fuzz(func(t *testing.T, line string) {
		for _, b := range builders {
			r, err := b.build([]byte(line))
			if err == nil && b.Format != nil && !b.Format.Delimited && r.Value != nil && !json.Valid(r.Value) {
				t.Errorf("--mode %s wrote %s", b.Format.Name, r.Value)
			}
		}
	})
}
