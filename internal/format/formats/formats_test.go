package formats

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"kpipe/internal/format"
	"kpipe/internal/stream"
	"kpipe/internal/testenv"
	"kpipe/internal/value"
)

func newDecoder(name string, o *format.DecodeOptions) (format.Decoder, error) {
	f, ok := Decodable().Find(name)
	if !ok || f.NewEncoder != nil || f.Name == "registry" {
		return nil, errors.New("it is no format, or needs a schema")
	}
	return f.OpenDecoder(o)
}

func open(t testing.TB, name, fields string, o *format.DecodeOptions) format.Decoder {
	t.Helper()
	var err error
	if fields != "" {
		if o.Fields, err = value.ParseFields(fields); err != nil {
			t.Fatal(err)
		}
	}
	d, err := newDecoder(name, o)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// enveloped is a Debezium insert of one column, v.
func enveloped(schema, raw string) string {
	return `{"schema":{"fields":[{"field":"after","fields":[{"field":"v",` + schema + `}]}]},"payload":{"op":"c","after":{"v":` + raw + `}}}`
}

func inserted(raw string) string { return `{"__op__":"+I","__value__":{"v":` + raw + "}}\n" }

const decimalSchema = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`

var cases = []struct{ format, fields, message, want string }{ // ! starts a part of the error
	{"short", "", "\xff\xfe", `-2`}, {"integer", "", "\x00\x00\x01\x02", `258`}, {"long", "n:string", "\x80\x00\x00\x00\x00\x00\x00\x00", `{"n":"-9223372036854775808"}`},
	{"float", "", "\x3f\xc0\x00\x00", `1.5`}, {"double", "", "\x7f\xf0\x00\x00\x00\x00\x00\x00", `"Infinity"`}, {"long", "", "1", "!takes 8 bytes, not 1"},
	{"string", "", "\xff", "!not UTF-8"}, {"string", "body", "", `{"body":""}`}, {"bytes", "", "a", `{"__base64__":"YQ=="}`},
	{"json", "a:int,b", "\ufeff{\n\"a\": \"1\"}\n", `{"a":1,"b":null}`}, {"json", "a:int,b", `[1,"x"]`, `{"a":1,"b":"x"}`}, {"json", "a", `1`, "!single value"},
	{"json", "a,b:string", `{"a":[{"__base64__":"AA=="}],"b":{"__base64__":"aGk="}}`, `{"a":["{\"__base64__\":\"AA==\"}"],"b":"{\"__base64__\":\"aGk=\"}"}`},

	{"text", "a,b:int,c", " ,1", `{"a":null,"b":1,"c":null}`}, {"text", "a", "", "!empty_messages"}, {"text", "a:bytes", `"`, `{"a":{"__base64__":"Ig=="}}`},
	{"text", "m:map<string,int>,r:row<a:array<int>,b>", "k\x031\x02l,1\x032\x02x", `{"m":{"k":1,"l":null},"r":{"a":[1,2],"b":"x"}}`},
	{"tsv", "a,b:string not null,c:array<string>", "\t\t \t\"\t", `{"a":null,"b":"","c":[" ","\"",null]}`}, {"tsv", "a,b:int not null", "x", "!field b: it is null"},
	{"csv", "a,b,c,d:int", "\"x,\"\"y\"\"\r\n\",\"\",,\"\"\r\n", `{"a":"x,\"y\"\r\n","b":"","c":null,"d":null}`},
	{"csv", "a", "x,", "!more than the 1"}, {"csv", "a", `"x`, "!never closed"}, {"csv", "a", `"x"y`, "!follows a closing"}, {"csv", "a", "x\ny", "!outside quotes"},
	{"clf", "h,l,u,t,r,s:int,n:int,ref", `::1 - bo [t z] "GET /\"" 200 5`, `{"h":"::1","l":null,"u":"bo","t":"t z","r":"GET /\\\"","s":200,"n":5,"ref":null}`},
	{"clf", "", `h - - [t] "GET`, "!never closed"}, {"clf", "", "hello", "!ends before"},
	{"syslog", "", "<13>2019-04-16T00:00:00Z db postfix/smtp: a: b\nc\n", `{"timestamp":"2019-04-16T00:00:00Z","logsource":"db","program":"postfix/smtp","message":"a: b\nc","pid":null}`},
	{"syslog", "", "Oct  7 08:59:00 db last message repeated", `{"timestamp":"Oct  7 08:59:00","logsource":"db","program":null,"message":"last message repeated","pid":null}`},
	{"syslog", "", "hello", "!not of the form"}, {"grok", "", "a\nb", `{"body":"a\nb"}`},

	{"canal_json", "", `{"type":"UPDATE","data":[{"a":"1","b":"2"},{"a":"3","b":"4"}],"old":[{"a":null},{"b":"0"}]}`,
		`{"__op__":"-U","__value__":{"a":null,"b":"2"}}` + "\n" + `{"__op__":"+U","__value__":{"a":"1","b":"2"}}` + "\n" +
			`{"__op__":"-U","__value__":{"a":"3","b":"0"}}` + "\n" + `{"__op__":"+U","__value__":{"a":"3","b":"4"}}` + "\n"},
	{"canal_json", "v:bytes", `{"type":"INSERT","data":[{"v":"\u0000ÿ"}]}`, inserted(`{"__base64__":"AP8="}`)},
	{"canal_json", "", `{"type":"UPDATE","data":[{}],"old":[]}`, `!"old" has 0`}, {"canal_json", "", `{"type":"TRUNCATE"}`, "!no row: ddl"}, {"canal_json", "", `{"a":1}`, "!another format"},
	{"maxwell_json", "", `{"type":"bootstrap-insert","ts":2,"database":"d","table":"t","data":{}}`, `{"__op__":"+I","__database__":"d","__table__":"t","__event_time__":2000,"__value__":{}}` + "\n"},
	{"maxwell_json", "", `{"type":"bootstrap-start","data":{}}`, "!no row: heartbeats"}, {"maxwell_json", "", `{"type":"update"}`, `!"data" holds no row`},
	{"ogg_json", "", `{"op_type":"D","table":"S.T","op_ts":"1970-01-01 00:00:01.000000","before":{}}`, `{"__op__":"-D","__database__":"S","__table__":"T","__event_time__":1000,"__value__":{}}` + "\n"},
	{"ogg_json", "", `{"op_type":"U","after":{}}`, `!"before" holds no row`}, {"ogg_json", "", `{"op_type":"T"}`, "!no row: ddl"},
	{"dataworks_json", "", `{"payload":{"op":"UPDATE_BEFOR","before":{"dataColumn":{"v":1}}}}`, `{"__op__":"-U","__value__":{"v":1}}` + "\n"},
	{"dataworks_json", "", `{"schema":{"dataColumn":[{"name":"v","type":"BYTES"}]},"payload":{"op":"INSERT","after":{"dataColumn":{"v":"AA=="}}}}`, inserted(`{"__base64__":"AA=="}`)},
	{"dataworks_json", "v:timestamp", `{"schema":{"dataColumn":[{"name":"v","type":"DATE"}]},"payload":{"op":"INSERT","after":{"dataColumn":{"v":20190416000000}}}}`, inserted(`"2609-10-23T08:53:20"`)},
	{"dataworks_json", "", `{"version":"2.0","payload":{"op":"INSERT","after":{"data":{"v":1}}}}`, inserted(`1`)},
	{"dataworks_json", "", `{"payload":{"op":"MERGE","after":{"dataColumn":{}}}}`, "!unknown payload.op"},
	{"dataworks_json", "", `{"payload":{"op":"MERGE","after":{"v":1}}}`, "!unknown payload.op"}, {"dataworks_json", "", `{"payload":{"op":"NEW_MARKER","after":null}}`, "!no row: heartbeats"},

	{"debezium_json", "", enveloped(decimalSchema, `"MDk="`), inserted(`123.45`)}, {"debezium_json", "", enveloped(decimalSchema, `"/2o="`), inserted(`-1.50`)},
	{"debezium_json", "", enveloped(`"name":"io.debezium.data.VariableScaleDecimal"`, `{"scale":1,"value":"MDk="}`), inserted(`1234.5`)},
	{"debezium_json", "", enveloped(`"name":"io.debezium.data.VariableScaleDecimal"`, `{"scale":2000000000,"value":"MDk="}`), "!no usable scale"},
	{"debezium_json", "v:timestamp", enveloped(`"name":"io.debezium.time.MicroTimestamp"`, `-1`), inserted(`"1969-12-31T23:59:59.999999"`)},
	{"debezium_json", "v:bigint", enveloped(`"name":"io.debezium.time.MicroTimestamp"`, `-1`), inserted(`-1`)},
	{"debezium_json", "", enveloped(`"name":"io.debezium.time.MicroTime"`, `-360000500000`), inserted(`"-100:00:00.5"`)},
	{"debezium_json", "", enveloped(`"name":"io.debezium.time.Date"`, `9e18`), "!out of range"},
	{"debezium_json", "", enveloped(`"name":"io.debezium.data.Bits"`, `"AgE="`), inserted(`258`)},
	{"debezium_json", "", enveloped(`"type":"array","items":{"type":"struct","fields":[{"field":"wkb","type":"bytes"}]}`, `[{"wkb":"AA=="}]`), inserted(`[{"wkb":{"__base64__":"AA=="}}]`)},
	{"debezium_json", "v:decimal(9,2)", `{"op":"r","after":{"v":"MDk="}}`, inserted(`123.45`)}, {"debezium_json", "v:decimal(9,2)", `{"op":"r","after":{"v":"1.25"}}`, inserted(`1.25`)},
	{"debezium_json", "v:decimal(9,0)", `{"op":"r","after":{"v":"1234"}}`, "!digits or base64"},
	{"debezium_json", "v:date", `{"op":"r","after":{"v":19109}}`, inserted(`"2022-04-27"`)},
	{"debezium_json", "v:timestamp", `{"op":"r","after":{"v":1651069800000001}}`, inserted(`"2022-04-27T14:30:00.000001"`)},
	{"debezium_json", "", `{"op":"c","after":"{\"v\":{\"$binary\":{\"base64\":\"AA==\",\"subType\":\"00\"}}}"}`, inserted(`{"__base64__":"AA=="}`)},
	{"debezium_json", "", `{"op":"c","after":"{\"v\":[{\"a\":{\"$date\":{\"$numberLong\":\"-1\"}}}]}"}`, inserted(`[{"a":"1969-12-31T23:59:59.999Z"}]`)},
	{"debezium_json", "", enveloped(`"name":"io.debezium.time.IsoDate"`, `"2019-04-16Z"`), inserted(`"2019-04-16"`)},
	{"debezium_json", "", enveloped(`"type":"array"`, `[{"wkb":"AQEAACDmEAAAAAAA/IPXl8EAAAD8g9eXwQ=="}]`), "!only a placeholder"},
	{"canal_json", "v:timestamp", `{"type":"INSERT","pkNames":["v"],"mysqlType":{"v":"timestamp(6)","w":"decimal(9,2) unsigned"},"data":[{"v":"1.5"}]}`, inserted(`"1970-01-01T00:00:01.5"`)},
	{"ogg_json", "v:timestamp_tz", `{"op_type":"I","after":{"v":"2019-03-10:02:30:00 America/New_York"}}`, "!skip that time"},
	{"debezium_json", "", `{"op":"u","before":null,"after":{}}`, "!REPLICA IDENTITY"}, {"debezium_json", "", `{"schema":null,"payload":null}`, "!no row: tombstones"},
	{"debezium_json", "", "", "!no row: tombstones"}, {"debezium_json", "", `{"ts_ms":1}`, "!no row: heartbeats"}, {"debezium_json", "", `{"op":"c","after":{"v":1`, "!ends too soon"},
}

func TestDecoders(t *testing.T) {
	for _, c := range cases {
		got, err := open(t, c.format, c.fields, &format.DecodeOptions{}).AppendJSON(nil, []byte(c.message))
		if part, fails := strings.CutPrefix(c.want, "!"); fails && (err == nil || !strings.Contains(err.Error(), part)) || !fails && (err != nil || string(got) != c.want) {
			t.Errorf("%s %q: got %s, %v; want %s", c.format, c.message, got, err, c.want)
		}
	}
}

func sampleLines(t *testing.T, name string) [][]byte {
	text, err := os.ReadFile(testenv.Data(t, "formats/samples/"+name))
	if err != nil {
		t.Fatal(err)
	}
	return bytes.Split(bytes.TrimSpace(text), []byte("\n"))
}

// byValue reads an object so that numbers are equal if their values are.
func byValue(t *testing.T, text []byte) (object map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&object); err != nil {
		t.Fatal(err)
	}
	for name, raw := range object {
		if n, ok := raw.(json.Number); ok {
			exact, _ := new(big.Rat).SetString(string(n))
			object[name] = json.Number(exact.RatString())
		}
	}
	return object
}

func TestChangeSamples(t *testing.T) {
	const product = "id:int,name:string,description:string,weight:float"
	var declared []string
	members, _ := stream.Members(nil, bytes.Join(sampleLines(t, "cdc/debezium-types.schema.json"), nil))
	for _, m := range members {
		declared = append(declared, string(m.Name)+":"+strings.Trim(string(m.Value), `"`))
	}
	for _, c := range []struct{ name, fields, database, table string }{
		{"canal", product, "^my", "^prod"}, {"debezium", product, "", ""}, {"maxwell", product, "^test", "^prod"},
		{"ogg", product, "^OG", "^TBL"}, {"dataworks", "", "", ""}, {"debezium-types", strings.Join(declared, ","), "", ""},
	} {
		o := &format.DecodeOptions{ChangeOptions: format.ChangeOptions{Database: regexp.MustCompile(c.database), Table: regexp.MustCompile(c.table)}}
		d := open(t, strings.TrimSuffix(c.name, "-types")+"_json", c.fields, o)
		var got, want []map[string]any
		for _, message := range sampleLines(t, "cdc/"+c.name+".in.ndjson") {
			lines, err := d.AppendJSON(nil, message)
			if _, skipped := errors.AsType[format.Skip](err); err != nil && !skipped {
				t.Fatalf("%s: %v", c.name, err)
			}
			for line := range bytes.Lines(lines) {
				change := gjson.ParseBytes(line)
				row := byValue(t, []byte(change.Get("__value__").Raw))
				row["op"] = change.Get("__op__").String()
				got = append(got, row)
			}
		}
		for _, line := range sampleLines(t, "cdc/"+c.name+".expected.ndjson") {
			row := byValue(t, line)
			for _, f := range o.Fields {
				if text, ok := row[f.Name].(string); ok && f.Type.Kind == value.Decimal { // the samples quote decimals
					row[f.Name] = json.Number(text)
				}
			}
			want = append(want, row)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %v\nwant %v", c.name, got, want)
		}
	}
}

func TestLogSamples(t *testing.T) {
	for _, line := range sampleLines(t, "cdap.ndjson") {
		c := gjson.ParseBytes(line)
		got, err := open(t, c.Get("format").String(), "", &format.DecodeOptions{Grok: c.Get("pattern").String()}).AppendJSON(nil, []byte(c.Get("input").String()))
		if (err != nil) != (c.Get("error").String() == "true") || err == nil && !reflect.DeepEqual(byValue(t, got), byValue(t, []byte(c.Get("expected").Raw))) {
			t.Errorf("%s: got %s, %v", line, got, err)
		}
	}
}

// FuzzDecoders checks that every message gives an error, or valid JSON on one line for each row.
func FuzzDecoders(f *testing.F) {
	for _, c := range cases {
		f.Add(c.format, c.fields, []byte(c.message))
	}
	syslog := open(f, "syslog", "", &format.DecodeOptions{})
	f.Fuzz(func(t *testing.T, name, fieldsText string, message []byte) {
		fields, err := value.ParseFields(fieldsText)
		if err != nil {
			fields = nil
		}
		d := syslog
		if name != "syslog" {
			if d, err = newDecoder(name, &format.DecodeOptions{Fields: fields, ChangeOptions: format.ChangeOptions{KeepDDL: true, WithSchema: true, AllowMissingBefore: true}}); err != nil {
				return
			}
		}
		got, err := d.AppendJSON(nil, append([]byte{}, message...))
		if err != nil {
			return
		}
		if len(got) == 0 || !strings.HasSuffix(name, "_json") && bytes.ContainsAny(got, "\r\n") {
			t.Fatalf("got %q", got)
		}
		for line := range bytes.Lines(got) {
			if err := stream.Validate(line); err != nil {
				t.Fatalf("%s: %v", line, err)
			}
		}
	})
}

func FuzzGrok(f *testing.F) {
	f.Add(`%{WORD:a.b} %{INT:n:int}(?<rest>%{X})`, `x|%{SPACE}`, "go 12x")
	f.Fuzz(func(t *testing.T, pattern, definition, message string) {
		if d, err := newDecoder("grok", &format.DecodeOptions{Grok: pattern, GrokDefinitions: map[string]string{"X": definition}}); err == nil {
			if got, err := d.AppendJSON(nil, []byte(message)); err == nil && stream.Validate(got) != nil {
				t.Fatalf("got %q", got)
			}
		}
	})
}

func TestADirtyFieldHidesNoOther(t *testing.T) {
	for name, messages := range map[string][]string{
		"json":         {`{}`, `{"a":"x","b":1}`},
		"maxwell_json": {`{"type":"insert","data":{}}`, `{"type":"insert","data":{"a":"x","b":1}}`},
	} {
		o := new(format.DecodeOptions)
		d := open(t, name, "a:int,b,typo", o)
		for i, message := range messages {
			if _, err := d.AppendJSON(nil, []byte(message)); (err != nil) != (i == 1) {
				t.Fatalf("%s: %v", message, err)
			}
		}
		if got := o.NeverFound(); !slices.Equal(got, []string{"typo"}) {
			t.Errorf("%s: never found %v", name, got)
		}
	}
}
