package mcsink

import (
	"fmt"
	"strconv"
	"strings"

	"kpipe/internal/app"
	mc "kpipe/internal/maxcompute"
	"kpipe/internal/stream"
)

// A metadataColumn holds one of a row's attributes, or the time of its load.
type metadataColumn struct {
	mc.Field
	attribute stream.Attribute
	loadTime  bool
}

// parseMetadata reads NAME=TYPE items, with Firehose's names or those of attributes.
func parseMetadata(items []string, timestamp *mc.Type) ([]metadataColumn, error) {
	var columns []metadataColumn
	for _, item := range splitTyped(items) {
		name, typeName, typed := strings.Cut(item, "=")
		name = strings.TrimSpace(name)
		c := metadataColumn{Field: mc.Field{Name: columnName(name), Type: &mc.Type{Kind: mc.String}}}
		var known bool
		if rest, ok := strings.CutPrefix(name, "message_"); ok {
			name = "__" + rest + "__"
		}
		c.attribute, known = stream.AttributeNamed([]byte(name))
		switch c.loadTime = name == "load_time"; {
		case c.loadTime, c.attribute == stream.Timestamp, c.attribute == stream.EventTime:
			c.Type = timestamp
		case !known:
			return nil, fmt.Errorf("%q is not message_topic, message_partition, message_offset, message_timestamp, "+
				"load_time or an attribute such as __key__", item)
		case c.attribute == stream.Partition:
			c.Type = &mc.Type{Kind: mc.Int}
		case c.attribute == stream.Offset:
			c.Type = &mc.Type{Kind: mc.BigInt}
		}
		if typed {
			var err error
			if c.Type, err = mc.ParseDeclaredType(typeName); err != nil {
				return nil, err
			}
			if c.Type.Kind == mc.Timestamp {
				c.Type = timestamp
			}
		}
		columns = append(columns, c)
	}
	return columns, nil
}

// splitTyped splits lists at their commas, but not at those inside a type such as decimal(20,0).
func splitTyped(lists []string) (items []string) {
	depth := 0
	for _, piece := range app.SplitList(lists) {
		if depth > 0 {
			items[len(items)-1] += "," + piece
		} else {
			items = append(items, piece)
		}
		depth += strings.Count(piece, "(") + strings.Count(piece, "<") - strings.Count(piece, ")") - strings.Count(piece, ">")
	}
	return items
}

// metadataFields returns the columns that the metadata needs.
func (c *config) metadataFields() []mc.Field {
	var fields []mc.Field
	for _, m := range c.metadata {
		fields = append(fields, m.Field)
	}
	if c.namespace == "" || len(fields) == 0 {
		return fields
	}
	return []mc.Field{{Name: c.namespace, Type: &mc.Type{Kind: mc.Struct, Fields: fields}}}
}

// metadataSlots finds the column of each of metadataFields.
func (c *config) metadataSlots(columns []mc.Field) ([]int, error) {
	var slots []int
	for _, f := range c.metadataFields() {
		i := mc.FieldIndex(columns, f.Name)
		if i < 0 {
			return nil, fmt.Errorf("it has no column %s for --metadata; --evolve adds one", f.Name)
		}
		for _, inner := range f.Type.Fields {
			if mc.FieldIndex(columns[i].Type.Fields, inner.Name) < 0 {
				return nil, fmt.Errorf("its column %s is no struct with a field %s for --metadata", f.Name, inner.Name)
			}
		}
		slots = append(slots, i)
	}
	return slots, nil
}

// needsNoColumn reports whether a flat row's member goes into the metadata, or is no data at all.
func (c *config) needsNoColumn(name []byte) bool {
	for _, m := range c.metadata {
		if !m.loadTime && string(name) == m.attribute.String() {
			return true
		}
	}
	return string(name) == stream.ByteColumns.String()
}

func (e *encoder) gatherMetadata(row *stream.Row) error {
	if len(e.metadata) == 0 {
		return nil
	}
	object := e.scratch[:0]
	for i, m := range e.metadata {
		value := row.Get(m.attribute)
		if m.loadTime {
			value = e.arena.Keep(strconv.AppendInt(e.arena.Tail(), e.now.UnixMilli(), 10))
		}
		if value == nil && m.attribute <= stream.Value {
			return fmt.Errorf("the row has no %s for the metadata column %s; keep it with kproj --keep", m.attribute, m.Name)
		}
		if e.namespace == "" {
			e.root.values[e.plan.metadata[i]] = value
		} else if value != nil {
			object = append(append(append(append(object, `,"`...), m.Name...), `":`...), value...)
		}
	}
	if e.scratch = object; len(object) > 0 {
		object[0] = '{'
		e.root.values[e.plan.metadata[0]] = e.arena.Keep(append(append(e.arena.Tail(), object...), '}'))
	}
	return nil
}
