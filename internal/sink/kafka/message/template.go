package message

import (
	"fmt"
	"regexp"
	"strings"

	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

var (
	templateField  = regexp.MustCompile(`\{(database|schema|table)\}`)
	templateFields = map[string]stream.Attribute{"{database}": stream.Database, "{schema}": stream.TableSchema, "{table}": stream.Table}
)

// A TopicTemplate names a topic for each table.
type TopicTemplate struct {
	texts  []string // before, between and after the fields
	fields []stream.Attribute
}

// ParseTopicTemplate refuses a template that names no table, or something that a change does not have.
func ParseTopicTemplate(text string) (*TopicTemplate, error) {
	t := &TopicTemplate{texts: templateField.Split(text, -1)}
	for _, field := range templateField.FindAllString(text, -1) {
		t.fields = append(t.fields, templateFields[field])
	}
	if t.fields == nil || !kafka.IsTopicName(strings.Join(t.texts, "x")) {
		return nil, fmt.Errorf("%q is not a topic's name with {database}, {schema} or {table} in it", text)
	}
	return t, nil
}

// fillTemplate returns the topic of the current row's table, or nil if the row lacks one of the names, as DDL may.
func (b *Builder) fillTemplate() (topic []byte, err error) {
	t, complete := b.Changes.TopicTemplate, true
	topic = append(topic, t.texts[0]...)
	for i, a := range t.fields {
		var name []byte
		switch {
		case a == stream.Database && b.Changes.Database != nil:
			name = b.Changes.Database
		case a == stream.Table && b.Changes.Table != nil:
			name = b.Changes.Table
		default:
			if name, err = b.row.attribute(a, nil, &b.row.scratch); err != nil {
				return nil, err
			}
		}
		complete = complete && name != nil
		topic = append(append(topic, name...), t.texts[i+1]...)
	}
	if !complete {
		return nil, nil
	}
	return topic, nil
}
