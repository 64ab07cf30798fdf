package seatunnel

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"kpipe/internal/job/pipeline"
	"kpipe/internal/job/plan"
	"kpipe/internal/job/setting"
	"kpipe/internal/value"
)

// A decoding is how a table's messages become rows.
type decoding struct {
	format     string
	fields     []value.Field
	primaryKey []string
	delimiter  string
	avroSchema string
	skips      bool // dirty records
}

func (d decoding) changes() bool { return strings.HasSuffix(d.format, "_json") }

func (d decoding) apply(j *plan.Job, project *pipeline.Stage) {
	project.Flag("--format", d.format).Option("--delimiter", plan.Delimiter(d.delimiter)).Option("--avro-schema", d.avroSchema)
	j.Declare(project, d.fields)
	if d.format == "ogg_json" { // the time of its changes is a wall clock
		j.SetZone(project, "")
	}
	if d.skips {
		j.SkipDirty(project)
	}
}

func readDecoding(p *setting.Node) decoding {
	schema := p.Section("schema")
	if schema == nil {
		p.NoEffectAll("without a schema each message is the one text column content", "format", "field_delimiter", "debezium_record_include_schema")
		return decoding{format: "string", fields: []value.Field{{Name: "content", Type: value.Type{Kind: value.String}}}}
	}
	format := p.Get("format")
	d := decoding{format: format.Choice("json", "json", "text", "canal_json", "debezium_json", "ogg_json", "maxwell_json", "avro")}
	d.fields = append(readFields(schema.Section("fields")), readColumns(schema.Get("columns"))...)
	if len(d.fields) == 0 {
		schema.RefuseMissing("fields")
	}
	key := schema.Section("primaryKey")
	key.SkipAll("name")
	d.primaryKey = key.Get("columnNames").List()
	schema.SkipAll("table", "comment", "schema_first")
	schema.NoEffectAll("no table is created from the schema", "constraintKeys")
	if delimiter := p.Get("field_delimiter"); d.format == "text" {
		d.delimiter = literalDelimiter(delimiter)
	} else {
		delimiter.NoEffect("format is " + d.format)
	}
	p.NoEffectAll("each message shows by itself whether it has a schema around it", "debezium_record_include_schema")
	if d.format == "avro" {
		d.avroSchema = avroSchema(d.fields, format)
	}
	return d
}

func readFields(block *setting.Node) (fields []value.Field) {
	for _, m := range block.Members() {
		fields = append(fields, value.Field{Name: m.Name, Type: readType(m.Node)})
	}
	return fields
}

func readColumns(list *setting.Node) (fields []value.Field) {
	for _, item := range list.Items() {
		fields = append(fields, value.Field{Name: item.Need("name").Text(), Type: readType(item.Need("type"))})
		item.SkipAll("comment")
		item.NoEffectAll("no table is created from the schema", "nullable", "columnLength", "columnScale", "defaultValue")
	}
	return fields
}

func readType(n *setting.Node) value.Type {
	switch {
	case n == nil:
		return value.Type{}
	case n.Kind == setting.Null:
		n.Skip()
		return value.Type{Kind: value.Null}
	case n.Kind == setting.Object:
		if len(n.Children) == 0 {
			n.Refusef("a row needs a field")
		}
		return value.Type{Kind: value.Row, Fields: readFields(n)}
	}
	t, err := value.ParseType(n.Text())
	if err != nil {
		n.Refusef("%v", err)
		return value.Type{}
	}
	return t
}

// literalDelimiter reads a delimiter, which to SeaTunnel is a regular expression. One with escapes or
// a class must match only fixed text. Any other, such as a bare |, can only have been meant literally.
func literalDelimiter(n *setting.Node) string {
	text := n.Literal()
	if !strings.ContainsAny(text, `\[`) {
		return text
	}
	pattern, err := regexp.Compile(regexp.MustCompile(`\\u([0-9a-fA-F]{4})`).ReplaceAllString(text, `\x{$1}`))
	if err != nil {
		return text
	}
	literal, complete := pattern.LiteralPrefix()
	if !complete {
		n.Refusef("as a regular expression it is not one fixed text, which is all that kjob splits at")
	}
	return literal
}

// avroSchema derives the schema that SeaTunnel does, in which nothing is nullable.
func avroSchema(fields []value.Field, format *setting.Node) string {
	var records int
	schema, err := avroType(value.Type{Kind: value.Row, Fields: fields}, &records)
	if err != nil {
		format.Refusef("%v", err)
	}
	return schema
}

func avroType(t value.Type, records *int) (string, error) {
	switch t.Kind {
	case value.Null, value.String, value.Bytes, value.Boolean, value.Int, value.Float, value.Double:
		return `"` + t.Kind.String() + `"`, nil
	case value.TinyInt, value.SmallInt:
		return `"int"`, nil
	case value.BigInt:
		return `"long"`, nil
	case value.Decimal:
		return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, cmp.Or(t.Precision, 38), t.Scale), nil
	case value.Date:
		return `{"type":"int","logicalType":"date"}`, nil
	case value.Timestamp:
		return `{"type":"long","logicalType":"local-timestamp-millis"}`, nil
	case value.Array:
		items, err := avroType(*t.Elem, records)
		return `{"type":"array","items":` + items + `}`, err
	case value.Map:
		values, err := avroType(*t.Elem, records)
		return `{"type":"map","values":` + values + `}`, err
	case value.Row:
		*records++
		name, fields := "Row"+strconv.Itoa(*records), make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fieldType, err := avroType(f.Type, records)
			if err != nil {
				return "", err
			}
			quoted, _ := json.Marshal(f.Name) // a string always marshals
			fields[i] = `{"name":` + string(quoted) + `,"type":` + fieldType + `}`
		}
		return `{"type":"record","name":"` + name + `","fields":[` + strings.Join(fields, ",") + `]}`, nil
	}
	return "", errors.New("SeaTunnel's Avro has no field of type " + t.Kind.String())
}
