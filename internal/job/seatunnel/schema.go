package seatunnel

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"kpipe/internal/column"
	"kpipe/internal/job/pipeline"
	"kpipe/internal/job/plan"
	"kpipe/internal/job/setting"
)

// A decoding is how a table's messages become rows.
type decoding struct {
	format     string
	fields     []column.Field
	primaryKey []string
	delimiter  string
	avroSchema string
	skips      bool // dirty records
}

func (d decoding) changes() bool { return strings.HasSuffix(d.format, "_json") }

func (d decoding) apply(project *pipeline.Stage) {
	project.Flag("--format", d.format).Option("--delimiter", plan.Delimiter(d.delimiter)).Option("--avro-schema", d.avroSchema)
	project.Flag("--fields", column.FormatFields(d.fields))
}

func readDecoding(p *setting.Node) decoding {
	schema := p.Section("schema")
	if schema == nil {
		p.Idle("without a schema each message is the one text column content", "format", "field_delimiter", "debezium_record_include_schema")
		return decoding{format: "string", fields: []column.Field{{Name: "content", Type: column.Type{Kind: column.String}}}}
	}
	format := p.Get("format")
	d := decoding{format: format.Choice("json", "json", "text", "canal_json", "debezium_json", "ogg_json", "maxwell_json", "avro")}
	d.fields = append(readFields(schema.Section("fields")), readColumns(schema.Get("columns"))...)
	if len(d.fields) == 0 {
		schema.Lacks("fields")
	}
	key := schema.Section("primaryKey")
	key.Describes("name")
	d.primaryKey = key.Get("columnNames").List()
	schema.Describes("table", "comment", "schema_first")
	schema.Idle("no table is created from the schema", "constraintKeys")
	if delimiter := p.Get("field_delimiter"); d.format == "text" {
		d.delimiter = literalDelimiter(delimiter)
	} else {
		delimiter.NoEffect("format is " + d.format)
	}
	p.Idle("each message shows by itself whether it has a schema around it", "debezium_record_include_schema")
	if d.format == "avro" {
		d.avroSchema = avroSchema(d.fields, format)
	}
	return d
}

func readFields(block *setting.Node) (fields []column.Field) {
	for _, m := range block.Members() {
		fields = append(fields, column.Field{Name: m.Name, Type: readType(m.Node)})
	}
	return fields
}

func readColumns(list *setting.Node) (fields []column.Field) {
	for _, item := range list.Items() {
		fields = append(fields, column.Field{Name: item.Need("name").Text(), Type: readType(item.Need("type"))})
		item.Describes("comment")
		item.Idle("no table is created from the schema", "nullable", "columnLength", "columnScale", "defaultValue")
	}
	return fields
}

func readType(n *setting.Node) column.Type {
	switch {
	case n == nil:
		return column.Type{}
	case n.Kind == setting.Null:
		n.Skip()
		return column.Type{Kind: column.Null}
	case n.Kind == setting.Object:
		if len(n.Children) == 0 {
			n.Refusef("a row needs a field")
		}
		return column.Type{Kind: column.Row, Fields: readFields(n)}
	}
	t, err := column.ParseType(n.Text())
	if err != nil {
		n.Refusef("%v", err)
		return column.Type{}
	}
	return t
}

// literalDelimiter reads a delimiter, which to SeaTunnel is a regular expression. One with escapes or
// a class must come down to fixed text. Any other, such as a bare |, can only have been meant literally.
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
func avroSchema(fields []column.Field, format *setting.Node) string {
	var records int
	schema, err := avroType(column.Type{Kind: column.Row, Fields: fields}, &records)
	if err != nil {
		format.Refusef("%v", err)
	}
	return schema
}

func avroType(t column.Type, records *int) (string, error) {
	switch t.Kind {
	case column.Null, column.String, column.Bytes, column.Boolean, column.Int, column.Float, column.Double:
		return `"` + t.Kind.String() + `"`, nil
	case column.TinyInt, column.SmallInt:
		return `"int"`, nil
	case column.BigInt:
		return `"long"`, nil
	case column.Decimal:
		return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, cmp.Or(t.Precision, 38), t.Scale), nil
	case column.Date:
		return `{"type":"int","logicalType":"date"}`, nil
	case column.Timestamp:
		return `{"type":"long","logicalType":"local-timestamp-millis"}`, nil
	case column.Array:
		items, err := avroType(*t.Elem, records)
		return `{"type":"array","items":` + items + `}`, err
	case column.Map:
		values, err := avroType(*t.Elem, records)
		return `{"type":"map","values":` + values + `}`, err
	case column.Row:
		*records++
		name, fields := "Row"+strconv.Itoa(*records), make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fieldType, err := avroType(f.Type, records)
			if err != nil {
				return "", err
			}
			quoted, _ := json.Marshal(f.Name) // a string always has a spelling
			fields[i] = `{"name":` + string(quoted) + `,"type":` + fieldType + `}`
		}
		return `{"type":"record","name":"` + name + `","fields":[` + strings.Join(fields, ",") + `]}`, nil
	}
	return "", errors.New("SeaTunnel's Avro has no field of type " + t.Kind.String())
}
