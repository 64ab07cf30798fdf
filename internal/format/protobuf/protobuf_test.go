package protobuf

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"kpipe/internal/schema"
)

const source = `syntax = "proto3";
import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto";
import "google/type/date.proto"; import "google/type/timeofday.proto"; import "confluent/type/decimal.proto";
import "confluent/meta.proto"; import "old.proto";
enum Status { NEW = 0; PAID = 1; BACK = -1; }
message All {
  string text = 15 [(confluent.field_meta).doc = "declared out of order"];
  int32 i32 = 1; int64 i64 = 2; uint32 u32 = 3; uint64 u64 = 4; sint32 s32 = 5; sint64 s64 = 6;
  fixed32 f32 = 7; fixed64 f64 = 8; sfixed32 sf32 = 9; sfixed64 sf64 = 10;
  float single = 11; double real = 12; bool flag = 13; bytes raw = 14; Status status = 16;
  optional int32 maybe = 17; All child = 18;
  oneof choice { string left = 19; Small right = 20; }
  repeated sint64 numbers = 21; repeated float loose = 22 [packed = false]; repeated string words = 23; repeated Small smalls = 24;
  map<string, string> tags = 25; map<int32, Small> by_id = 26; map<bool, Status> by_flag = 27;
  google.protobuf.Timestamp at = 28; google.protobuf.Duration took = 29; google.protobuf.Int64Value boxed = 30;
  google.protobuf.Struct extra = 31; repeated google.protobuf.StringValue boxes = 32; string far = 500000;
}
message Small { int32 a = 1; repeated int32 b = 2; }
message Extras { google.type.Date day = 1; google.type.TimeOfDay clock = 2; confluent.type.Decimal price = 3; Old old = 4; google.protobuf.Value any = 5; }
message Order {
  int64 id = 1; string customer = 2; Status status = 3; int64 cents = 4; google.protobuf.Timestamp at = 5;
  double weight = 6; optional string note = 7; repeated int64 items = 8; map<string, string> tags = 9;
}`

const oldSource = `syntax = "proto2";
message Old { required int32 id = 1; optional int32 size = 2 [default = 7]; optional string name = 3; optional group Part = 4 { optional int32 x = 5; } }`

func compile(t testing.TB, name string) (*Message, protoreflect.MessageDescriptor) {
	t.Helper()
	file, err := (&schema.Registered{Type: schema.Protobuf, Text: source, Imports: []schema.Import{{Name: "old.proto", Text: oldSource}}}).File()
	if err != nil {
		t.Fatal(err)
	}
	d, err := schema.FindMessage(name, file)
	if err != nil {
		t.Fatal(err)
	}
	return Plans{}.Compile(d), d
}

func plans(t testing.TB) map[string]*Message {
	all := map[string]*Message{}
	for _, name := range []string{"All", "Small", "Extras", "Old"} {
		all[name], _ = compile(t, name)
	}
	return all
}

func unhex(text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func TestAbsentFieldsHaveDefaultsInDeclaredOrder(t *testing.T) {
	const want = `{"text":"","i32":0,"i64":0,"u32":0,"u64":0,"s32":0,"s64":0,"f32":0,"f64":0,"sf32":0,"sf64":0,"single":0,"real":0,"flag":false,` +
		`"raw":{"__base64__":""},"status":"NEW","maybe":null,"child":null,"left":null,"right":null,"numbers":[],"loose":[],"words":[],"smalls":[],` +
		`"tags":{},"by_id":{},"by_flag":{},"at":null,"took":null,"boxed":null,"extra":null,"boxes":[],"far":""}`
	m, _ := compile(t, "All")
	if got, _, err := m.Decode(nil, []byte{}); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	if wire, err := m.AppendMessage(nil, []byte(want)); err != nil || wire == nil || len(wire) > 0 {
		t.Errorf("the defaults encode to %#v, %v; want an empty message that is not nil", wire, err)
	}
}

func TestFields(t *testing.T) {
	all := plans(t)
	for _, c := range []struct {
		message, wire, field, json string
		canonical                  bool
	}{
		{"All", "20 ffffffffffffffffff01", "u64", `18446744073709551615`, true},
		{"All", "5d 000080ff", "single", `"-Infinity"`, true},
		{"All", "61 0000000000000080", "real", `-0`, true},
		{"All", "8001 09", "status", `9`, true},
		{"All", "8801 00", "maybe", `0`, true},
		{"All", "e201 0b 08ffffffffffffffffff01", "at", `"1969-12-31T23:59:59Z"`, true},
		{"All", "e201 06 108094ebdc03", "at", `{"seconds":0,"nanos":1000000000}`, true},
		{"All", "ea01 0b 10ffffffffffffffffff01", "took", `"-PT0.000000001S"`, true},
		{"All", "f201 00", "boxed", `0`, true},
		{"All", "ca01 0f 0a0a5f5f6261736536345f5f 120141", "tags", `"{\"__base64__\":\"A\"}"`, true},
		{"All", "ea01 06 10ffffffff0f", "took", `"-PT0.000000001S"`, false}, // an int32 whose sign is not extended
		{"All", "0801 0802", "i32", `2`, false},
		{"All", "a801 02 aa01 02 0406 a801 08", "numbers", `[1,2,3,4]`, false},
		{"All", "a201 04 0801 1002 a201 02 1003", "right", `{"a":1,"b":[2,3]}`, false},
		{"All", "a201 02 0801 9a01 0161 a201 02 1003", "[left,right]", `[null,{"a":0,"b":[3]}]`, false},
		{"All", "ca01 06 0a0161 120131 ca01 00 ca01 06 120132 0a0161", "tags", `{"":"","a":"2"}`, false},
		{"All", "d201 02 0807", "by_id", `{"7":{"a":0,"b":[]}}`, false},
		{"Extras", "0a 07 08e30f 1004 1810", "day", `"2019-04-16"`, true},
		{"Extras", "0a 04 1004 1810", "day", `{"year":0,"month":4,"day":16}`, true},
		{"Extras", "12 04 0808 101e", "clock", `"08:30:00"`, true},
		{"Extras", "1a 06 0a02ff6a 1802", "price", `-1.50`, true},
		{"Extras", "22 0b 0800 1007 1a01ff 23 2801 24", "old", `{"id":0,"size":7,"name":{"__base64__":"/w=="},"part":{"x":1}}`, true},
		{"Extras", "22 02 0801", "old", `{"id":1,"size":7,"name":null,"part":null}`, false},
	} {
		if got, unknown, err := all[c.message].Decode(nil, unhex(c.wire)); err != nil || unknown.Fields || gjson.GetBytes(got, c.field).Raw != c.json {
			t.Errorf("%s: %s is %s, %v; want %s", c.wire, c.field, gjson.GetBytes(got, c.field).Raw, err, c.json)
		}
		if got, err := all[c.message].AppendMessage(nil, []byte(`{"`+c.field+`":`+c.json+`}`)); c.canonical && (err != nil || string(got) != string(unhex(c.wire))) {
			t.Errorf("%s: %s encodes to %x, %v; want %s", c.field, c.json, got, err, c.wire)
		}
	}
}

func TestUnknownFieldsAreReported(t *testing.T) {
	m, _ := compile(t, "Small")
	if got, unknown, err := m.Decode(nil, unhex("0801 1a0161 23 0801 24")); err != nil || !unknown.Fields || string(got) != `{"a":1,"b":[]}` {
		t.Errorf("got %s, %v, %v", got, unknown, err)
	}
}

func TestBadMessages(t *testing.T) {
	all := plans(t)
	var deep []byte
	for range 500 {
		deep = protowire.AppendBytes(protowire.AppendTag(nil, 18, protowire.BytesType), deep)
	}
	for _, c := range []struct{ message, wire, want string }{
		{"All", "7a 05 61", `field "text": the message ends too soon`},
		{"All", "7a ffffffffffffffff7f", `ends too soon`},
		{"All", "c201 01 08", `field "smalls.0.a": the message ends too soon`},
		{"All", "b201 03 000000", `field "loose": the message ends too soon`},
		{"All", "0801 00", `malformed`},
		{"All", "0f", `malformed`},
		{"All", "0c", `malformed`},
		{"All", "0a 00", `wire type 2 is not that of int32`},
		{"All", "08 8080808010", `4294967296 does not fit in 32 bits`},
		{"All", "7a 01 ff", `not UTF-8`},
		{"All", hex.EncodeToString(deep), `nested more than 200 deep`},
		{"Small", strings.Repeat("23", 100_000), `malformed`},
		{"Extras", "1a 06 18ffffffff07", `more than 2000 digits`},
		{"Old", "", `field "id": it is missing`},
	} {
		if got, _, err := all[c.message].Decode([]byte("x"), unhex(c.wire)); err == nil || !strings.Contains(err.Error(), c.want) || string(got) != "x" {
			t.Errorf("%.60s: got %.40q, %v; want %s", c.wire, got, err, c.want)
		}
	}
}

func TestEncoderLosesNothing(t *testing.T) {
	all := plans(t)
	for _, c := range []struct{ message, json, want string }{
		{"All", `{"child":{"nope":1}}`, `field "child.nope": the schema has no such field`},
		{"All", `{"by_id":{},"byId":{}}`, `given twice`},
		{"All", `{"i32":2147483648}`, `out of range`},
		{"All", `{"u32":4294967296}`, `out of range`},
		{"All", `{"u64":-1}`, `out of range`},
		{"All", `{"u64":18446744073709551616}`, `out of range`},
		{"All", `{"i64":1.5}`, `digits after the point`},
		{"All", `{"real":12345678901234567.890}`, `digits would be lost`},
		{"All", `{"extra":{"id":7328334202200869666}}`, `digits would be lost`},
		{"All", `{"status":"LOST"}`, `no such name or number`},
		{"All", `{"left":"a","right":{}}`, `left, of the same oneof, is set too`},
		{"All", `{"words":["a",null]}`, `field "words.1": null is not of type string`},
		{"All", `{"by_id":{"x":{}}}`, `field "by_id.x"`},
		{"All", `{"at":"soon"}`, `expected a date`},
		{"All", `{"took":"PT0.0000000001S"}`, `digits after the point`},
		{"All", `[]`, `expected an object`},
		{"All", strings.Repeat(`{"child":`, 300) + "null" + strings.Repeat("}", 300), `nested more than 200 deep`},
		{"Old", `{}`, `field "id": it is missing`},
	} {
		if got, err := all[c.message].AppendMessage([]byte("x"), []byte(c.json)); err == nil || !strings.Contains(err.Error(), c.want) || string(got) != "x" {
			t.Errorf("%.60s: got %q, %v; want %s", c.json, got, err, c.want)
		}
	}
}

const orderJSON = `{"id":7328334202200869666,"customer":"customer-000123","status":"PAID","cents":123450,"at":"2019-04-16T08:30:00.25Z",` +
	`"weight":12.75,"note":"leave it at the door","items":[10,200,3000],"tags":{"channel":"web","region":"east"}}`

func BenchmarkDecode(b *testing.B) {
	m, _ := compile(b, "Order")
	wire, err := m.AppendMessage(nil, []byte(orderJSON))
	b.ReportAllocs()
	b.SetBytes(int64(len(wire)))
	var out []byte
	for b.Loop() {
		out, _, err = m.Decode(out[:0], wire)
	}
	if err != nil || string(out) != orderJSON {
		b.Fatalf("got %s, %v", out, err)
	}
}

func BenchmarkEncode(b *testing.B) {
	m, _ := compile(b, "Order")
	text := []byte(orderJSON)
	b.ReportAllocs()
	b.SetBytes(int64(len(text)))
	var out []byte
	var err error
	for b.Loop() {
		if out, err = m.AppendMessage(out[:0], text); err != nil {
			b.Fatal(err)
		}
	}
}
