package kafkasink

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"kpipe/internal/kafka"
	"kpipe/internal/stream"
	"kpipe/internal/testenv"
)

func optionsOf(args ...string) (o *options, err error) {
	a := &cli.App{Flags: flags(), DisableSliceFlagSeparator: true, Action: func(c *cli.Context) error {
		o, err = parseOptions(c)
		return nil
	}}
	if err := a.Run(append([]string{"kwrite"}, args...)); err != nil {
		return nil, err
	}
	return o, err
}

type fataler interface {
	Fatal(...any)
	Helper()
}

// builderOf returns a builder for a topic of one partition.
func builderOf(t fataler, args ...string) *builder {
	t.Helper()
	o, err := optionsOf(append([]string{"-t", "t"}, args...)...)
	if err != nil {
		t.Fatal(err)
	}
	home := newTopic(kafka.Topic{Name: "t", Partitions: 1}, map[string]string{"max.message.bytes": "1048588"}, 0)
	return &builder{plan: &plan{options: o, home: home, sizeLimits: sizeLimits{maxBatchBytes: defaultMaxBytes}, check: func(*kafka.Message) error { return nil }}}
}

// buildLines returns the batch for some rows, none of which may be dirty.
func buildLines(t fataler, b *builder, lines ...string) *batch {
	t.Helper()
	out := &batch{}
	for _, line := range lines {
		if err := buildLine(b, line, out); err != nil {
			t.Fatal(line, ": ", err)
		}
	}
	return out
}

func buildLine(b *builder, line string, out *batch) error {
	var row stream.Row
	if err := row.Parse([]byte(line)); err != nil {
		return err
	}
	return b.build(&row, out)
}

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
		{"--mode canal_json", tombstone, "it is a tombstone"},
	} {
		out := &batch{}
		err := buildLine(builderOf(t, strings.Fields(c.flags)...), c.row, out)
		if c.want[0] != '"' && !strings.HasPrefix(c.want, "null") {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s on %s: error %v, want %s", c.flags, c.row, err, c.want)
			}
		} else if got := spell(out.messages[0].Key) + " " + spell(out.messages[0].Value); err != nil || got != c.want {
			t.Errorf("%s on %s: got %s, %v; want %s", c.flags, c.row, got, err, c.want)
		}
	}
}

func spell(b []byte) string {
	if b == nil {
		return "null"
	}
	return fmt.Sprintf("%q", b)
}

func TestWrongFlags(t *testing.T) {
	for flags, want := range map[string]string{
		"":                                                    "name a topic",
		"-t a,b":                                              "cannot be a topic's name",
		"-t t --mode xml":                                     "--mode is text, json, avro",
		"-t t --column a":                                     "--column needs --mode json",
		"-t t --mode json --column a:NUMBER":                  "JSON_STRING, JSON_NUMBER",
		"-t t --mode json --column a --column a":              "given twice",
		"-t t --mode avro --null-value x":                     "means nothing in --mode avro",
		"-t t --primary-key id":                               "needs --mode dataworks_json, canal_json or debezium_json",
		"-t t --mode canal_json --primary-key 0":              "takes names",
		"-t t --key -1":                                       "an index is 0 or more",
		"-t t --key a,":                                       "--key",
		"-t t --value a,b":                                    "one column",
		"-t t --key a,b --key-type long":                      "needs a key of one column",
		"-t t --key-type avro":                                "needs --mode avro",
		"-t t --mode json --value-type long":                  "cannot hold the object",
		"-t t --partition -1":                                 "a number from 0",
		"-t t --partition 1 --keep-partition":                 "exclude each other",
		"-t t --create-topic 0":                               "1 or more",
		"-t t --header secret":                                "NAME=VALUE",
		"-t t --rate -1":                                      "records a second",
		"-t t -n 0":                                           "1 or more",
		"-t t -n 5 --checkpoint f":                            "give it to kcat-read",
		"--topic-from __topic__ --checkpoint f":               "needs -t",
		`-t t --mode text --delimiter \u12`:                   "--delimiter",
		"-t t --timezone Mars/Olympus":                        "not a time zone",
		"-t t --mode canal_json --heartbeat 1s":               "needs --mode dataworks_json",
		"--topic-from x --mode dataworks_json --heartbeat 1s": "needs -t",
	} {
		_, err := optionsOf(strings.Fields(flags)...)
		if kind, _ := stream.KindOf(err); kind != stream.Usage || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want a usage error with %q", flags, err, want)
		}
	}
}

var pad = strings.Repeat("x", 130)

// paths are the common ways from a row to a message.
var paths = []struct{ name, flags, row string }{
	{"copy", "", `{"__topic__":"orders","__partition__":0,"__offset__":41,"__timestamp__":1555372800000,"__key__":"user-1234","__headers__":[{"key":"h","value":"v"}],` +
		`"__value__":{"event_id":7328334202200869666,"price":12.50,"paid":true,"tag":{"desc":"a \"b\""},"note":"` + pad + `"}}`},
	{"flat", "", flatRow},
	{"text", "--mode text --key 0", flatRow},
	{"json", "--mode json --key event_id --conversion offline", flatRow},
	{"dataworks", "--mode dataworks_json --primary-key event_id", flatRow},
}

var flatRow = `{"__key__":"user-1234","event_id":7328334202200869666,"price":12.50,"paid":true,"desc":"a \"b\"","note":"` + pad + `"}`

func stepOf(t testing.TB, flags, text string) func() {
	b, out, line := builderOf(t, strings.Fields(flags)...), &batch{}, []byte(text)
	var row stream.Row
	return func() {
		if out.Len() == 1000 {
			out.Reset()
		}
		if err := row.Parse(line); err != nil {
			t.Fatal(err)
		}
		if err := b.build(&row, out); err != nil {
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
			out := &batch{}
			if buildLine(b, line, out) != nil || b.mode != jsonMode && !b.mode.changes() {
				continue
			}
			if value := out.messages[0].Value; value != nil && !json.Valid(value) {
				t.Errorf("--mode %s wrote %s", b.mode, value)
			}
		}
	})
}
