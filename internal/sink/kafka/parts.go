package kafkasink

import (
	"fmt"
	"slices"

	"kpipe/internal/column"
	"kpipe/internal/stream"
)

func (b *builder) buildKey(topic string, attributes bool) (key []byte, err error) {
	if b.encoders.key != nil {
		if key, done, err := b.encodeKey(topic, attributes); done {
			return key, err
		}
	}
	switch {
	case len(b.key) > 0:
		key, err = b.join(b.key, b.nullKey, b.keyType)
	case attributes:
		key, err = b.attribute(stream.Key, b.nullKey)
	}
	if err != nil {
		return nil, err
	}
	if key, err = b.keyType.serialize(&b.out.arena, key); err != nil {
		return nil, fmt.Errorf("the key: %w", err)
	}
	return key, nil
}

// attribute returns the bytes of the row's own key or value.
func (b *builder) attribute(a stream.Attribute, null []byte) ([]byte, error) {
	value := b.row.Get(a)
	if value != nil && stream.IsNull(value) {
		return null, nil
	}
	content, err := b.out.arena.Bytes(value)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", a, err)
	}
	return content, nil
}

// join returns some columns with commas between them. Only a single column can make it null.
func (b *builder) join(refs []*ref, null []byte, as serializer) ([]byte, error) {
	joined := b.out.arena.Tail()
	for i, r := range refs {
		c, err := b.cell(r)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			joined = append(joined, ',')
		}
		switch {
		case c.isNull() && null == nil && len(refs) == 1:
			return nil, nil
		case c.isNull():
			joined = append(joined, null...)
		case c.isTime() && as.width() > 0:
			joined = appendMillis(joined, c.time)
		default:
			content, err := b.content(&c)
			if err != nil {
				return nil, err
			}
			joined = append(joined, content...)
		}
	}
	return b.out.arena.Keep(joined), nil
}

func (b *builder) buildValue(topic string) (value []byte, err error) {
	own := b.row.Get(stream.Value)
	switch {
	case b.encoders.value != nil:
		return b.encodeValue(topic)
	case b.value != nil:
		if value, err = b.join([]*ref{b.value}, b.nullValue, b.valueType); err == nil && value == nil {
			err = b.checkTombstone()
		}
	case b.mode == noMode && own != nil:
		if err = b.checkNothingElse(); err == nil {
			value, err = b.attribute(stream.Value, b.nullValue)
		}
	case b.isMessage() && stream.IsNull(own):
		value = b.nullValue
	default:
		value, err = b.compose()
	}
	if err != nil {
		return nil, err
	}
	if value, err = b.valueType.serialize(&b.out.arena, value); err != nil {
		return nil, fmt.Errorf("the value: %w", err)
	}
	return value, nil
}

// checkTombstone lets a null --value through, but not a missing one: in a compacted topic, a typo would delete every key.
func (b *builder) checkTombstone() error {
	own := b.row.Get(stream.Value)
	if c, _ := b.cell(b.value); c.json != nil || own != nil && stream.IsNull(own) {
		return nil
	}
	return fmt.Errorf("--value %s: the row has no such column, and only a null makes a tombstone; is it spelled right?", b.value.name)
}

// checkNothingElse refuses a flat row with a column that would be lost beside its __value__.
func (b *builder) checkNothingElse() error {
	if b.row.IsRecord() {
		return nil
	}
	for i := range b.row.Members {
		if m := &b.row.Members[i]; !b.setsPart(m.Name) && !slices.ContainsFunc(b.refs, func(r *ref) bool { return r.takes(i, m.Name) }) {
			return fmt.Errorf("column %.80s has no place beside __value__; drop one of them, or choose with --value or --mode", m.Name)
		}
	}
	return nil
}

// setsPart reports whether, with no mode, a flat row's column stands for a part of the message.
func (b *builder) setsPart(name []byte) bool {
	a, ok := stream.AttributeNamed(name)
	switch {
	case !ok:
		return false
	case a == stream.Partition:
		return b.keepPartition
	case a == stream.Topic:
		return b.topicFrom.is(stream.Topic)
	}
	return a == stream.Key || a == stream.Headers || a == stream.Timestamp || a == stream.Value
}

// compose makes a value of all the columns.
func (b *builder) compose() ([]byte, error) {
	if b.mode == noMode && b.asItCame() {
		return b.copyColumns(), nil
	}
	cells, err := b.columns()
	if err != nil {
		return nil, err
	}
	var value []byte
	switch b.mode {
	case textMode:
		value, err = b.appendText(b.out.arena.Tail(), cells)
	case noMode:
		b.picked = slices.DeleteFunc(append(b.picked[:0], cells...), func(c cell) bool { return b.setsPart(c.name) })
		value, err = b.appendObject(b.out.arena.Tail(), b.picked, nil)
	default:
		value, err = b.appendObject(b.out.arena.Tail(), cells, b.names)
	}
	if err != nil {
		return nil, err
	}
	return b.out.arena.Keep(value), nil
}

// asItCame reports whether every column is written as it came.
func (o *options) asItCame() bool {
	return o.conversion == unconverted && o.nullValue == nil && len(o.fields) == 0
}

// copyColumns is compose for the usual flat row, which needs no cells.
func (b *builder) copyColumns() []byte {
	value := append(b.out.arena.Tail(), '{')
	for i := range b.row.Members {
		if m := &b.row.Members[i]; !b.setsPart(m.Name) {
			value = append(column.AppendName(value, m.Name), m.Value...)
		}
	}
	return b.out.arena.Keep(append(value, '}'))
}
