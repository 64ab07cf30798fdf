package registry

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"kpipe/internal/schema"
)

// A connectType is a Kafka Connect schema, as its JSON converter spells one.
type connectType struct {
	Field       string            `json:"field,omitempty"`
	Type        string            `json:"type,omitempty"`
	Name        string            `json:"name,omitempty"`
	Parameters  map[string]string `json:"parameters,omitempty"`
	Fields      []connectType     `json:"fields,omitempty"`
	Items       *connectType      `json:"items,omitempty"`
	Undescribed bool              `json:"undescribed,omitempty"`
}

// Names of logical types. Those of Kafka Connect itself start with ConnectData.
const (
	ConnectData    = "org.apache.kafka.connect.data."
	ConnectDecimal = ConnectData + "Decimal"
	VariableScale  = "io.debezium.data.VariableScaleDecimal"
)

const (
	// A column's own parts go this deep at most, which also ends a schema that refers to itself.
	maxConnectDepth = 4
	maxConnectParts = 20_000
)

// connectSchemaOf undoes what Confluent's converters did to the schema of a Debezium event. It
// keeps only the row's, as the field after, and returns nil for a schema of anything else.
func connectSchemaOf(found *schema.Registered) []byte {
	var row connectType
	switch found.Type {
	case schema.Avro:
		row = avroRow(found)
	case schema.Protobuf:
		row = protobufRow(found)
	default:
	}
	if row.Type == "" {
		return nil
	}
	row.Field = "after"
	text, _ := json.Marshal(connectType{Fields: []connectType{row}}) // it has only strings
	return text
}

var avroTypes = map[string]string{
	"int": "int32", "long": "int64", "record": "struct", "fixed": "bytes", "enum": "string",
	"boolean": "boolean", "float": "float", "double": "double", "string": "string", "bytes": "bytes", "array": "array", "map": "map",
}

// avroReader holds the named types of an Avro schema, by the last part of each name.
type avroReader struct {
	named map[string]gjson.Result
	parts int
}

func avroRow(found *schema.Registered) connectType {
	envelope := gjson.Parse(found.Text)
	field := func(name string) gjson.Result { return envelope.Get(`fields.#(name=="` + name + `").type`) }
	if !field("op").Exists() || !field("before").Exists() || !field("after").Exists() {
		return connectType{}
	}
	r := avroReader{named: map[string]gjson.Result{}}
	r.collect(envelope)
	for _, imported := range found.Imports {
		r.collect(gjson.Parse(imported.Text))
	}
	return r.convert(field("after"), 0)
}

func lastPart(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (r *avroReader) collect(t gjson.Result) {
	if _, isNamed := avroTypes[t.Get("type").Str]; isNamed && (t.Get("fields").Exists() || t.Get("symbols").Exists() || t.Get("size").Exists()) {
		r.named[lastPart(t.Get("name").Str)] = t
	}
	if t.IsObject() || t.IsArray() {
		for _, part := range t.ForEach {
			r.collect(part)
		}
	}
}

func (r *avroReader) convert(t gjson.Result, depth int) (c connectType) {
	r.parts++
	if t.IsArray() { // null, and the type
		branches := slices.DeleteFunc(t.Array(), func(branch gjson.Result) bool { return branch.Str == "null" })
		if len(branches) != 1 {
			return c
		}
		t = branches[0]
	}
	if named, ok := r.named[lastPart(t.Str)]; ok {
		t = named
	}
	if !t.IsObject() || depth > maxConnectDepth || r.parts > maxConnectParts {
		return connectType{Type: avroTypes[t.Str]}
	}
	c = connectType{Type: cmp.Or(t.Get(`connect\.type`).Str, avroTypes[t.Get("type").Str]), Name: t.Get(`connect\.name`).Str}
	switch {
	case lastPart(t.Get("name").Str) == lastPart(VariableScale):
		c.Name = VariableScale
	case t.Get("logicalType").Str == "decimal":
		c.Name = ConnectDecimal
		c.Parameters = map[string]string{"scale": cmp.Or(t.Get("scale").String(), "0"), "connect.decimal.precision": t.Get("precision").String()}
	case c.Type == "array":
		c.Items = new(r.convert(t.Get("items"), depth+1))
	}
	for _, f := range t.Get("fields").Array() {
		part := r.convert(f.Get("type"), depth+1)
		part.Field = f.Get("name").Str
		c.Fields = append(c.Fields, part)
	}
	return c
}

func protobufRow(found *schema.Registered) connectType {
	file, err := found.File()
	if err != nil || file.Messages().Len() == 0 {
		return connectType{}
	}
	fields := file.Messages().Get(0).Fields()
	if fields.ByName("op") == nil || fields.ByName("before") == nil || fields.ByName("after") == nil {
		return connectType{}
	}
	return convertProtobuf(fields.ByName("after"), 0, new(0))
}

// protobufTypes has the scalar types, and the messages that stand for a logical type.
var protobufTypes = map[string]connectType{
	"bool": {Type: "boolean"}, "string": {Type: "string"}, "bytes": {Type: "bytes"}, "float": {Type: "float"}, "double": {Type: "double"},
	"int32": {Type: "int32", Undescribed: true}, "int64": {Type: "int64", Undescribed: true},
	"google.type.Date": {Name: ConnectData + "Date"}, "google.type.TimeOfDay": {Name: ConnectData + "Time"},
	"google.protobuf.Timestamp": {Name: "io.debezium.time.IsoTimestamp"}, "confluent.type.Decimal": {Name: ConnectDecimal},
}

func convertProtobuf(f protoreflect.FieldDescriptor, depth int, parts *int) connectType {
	*parts++
	c, message := protobufTypes[f.Kind().String()], f.Message()
	switch {
	case message == nil:
	case f.IsMap():
		return connectType{Type: "map"}
	case protobufTypes[string(message.FullName())].Name != "":
		c = protobufTypes[string(message.FullName())]
	case message.ParentFile().Path() == "google/protobuf/wrappers.proto" && message.Fields().Len() == 1 && message.Fields().Get(0).Message() == nil:
		c = convertProtobuf(message.Fields().Get(0), depth, parts)
	default:
		c.Type = "struct"
		if string(message.Name()) == lastPart(VariableScale) {
			c.Name = VariableScale
		}
		for i := 0; i < message.Fields().Len() && depth < maxConnectDepth && *parts < maxConnectParts; i++ {
			part := convertProtobuf(message.Fields().Get(i), depth+1, parts)
			part.Field = string(message.Fields().Get(i).Name())
			c.Fields = append(c.Fields, part)
		}
	}
	if f.IsList() {
		return connectType{Type: "array", Items: &c}
	}
	return c
}
