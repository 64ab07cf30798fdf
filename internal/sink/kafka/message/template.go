package message

import (
	"fmt"
	"regexp"

	"kpipe/internal/kafka"
	"kpipe/internal/stream"
)

var templateField = regexp.MustCompile(`\{(database|schema|table)\}`)

// CheckTopicTemplate refuses a template that names no table, or something that a change does not have.
func CheckTopicTemplate(template string) error {
	if !templateField.MatchString(template) || !kafka.IsTopicName(templateField.ReplaceAllString(template, "x")) {
		return fmt.Errorf("%q is not a topic's name with {database}, {schema} or {table} in it", template)
	}
	return nil
}

// fillTemplate returns the topic of the current row's table, or nil if the row lacks one of the names, as DDL may.
func (b *Builder) fillTemplate() (topic []byte, err error) {
	complete := true
	topic = templateField.ReplaceAllFunc([]byte(b.Changes.TopicTemplate), func(field []byte) []byte {
		a, name := stream.TableSchema, []byte(nil)
		switch string(field) {
		case "{database}":
			a, name = stream.Database, b.Changes.Database
		case "{table}":
			a, name = stream.Table, b.Changes.Table
		}
		if name == nil && err == nil {
			name, err = b.row.attribute(a, nil, &b.row.scratch)
		}
		complete = complete && name != nil
		return name
	})
	if !complete {
		return nil, err
	}
	return topic, err
}
