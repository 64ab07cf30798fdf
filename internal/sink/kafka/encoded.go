package kafkasink

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"kpipe/internal/app"
	"kpipe/internal/cli/schemaflags"
	"kpipe/internal/column"
	"kpipe/internal/format"
	"kpipe/internal/format/formats"
	"kpipe/internal/schema"
	"kpipe/internal/stream"
)

// keyPrefix marks the columns that make the key, as in DataStage.
const keyPrefix = "key_"

// encoders write Avro or Protobuf.
type encoders struct {
	key, value format.Encoder // nil for a part that is written another way
	prefixed   bool           // a flat row's key_ columns make its key
}

func openEncoders(env *app.Env, o *options) (e encoders, err error) {
	if o.mode != avroMode && o.mode != protobufMode {
		return e, nil
	}
	sources := schema.NewSources(env, schemaflags.Read(env.Flags))
	if err := env.Flags.Err(); err != nil {
		return e, err
	}
	derived := o.mode == avroMode && !env.Flags.IsSet("avro-schema") && o.keyType == asIs
	e.prefixed = len(o.key) == 0 && o.value == nil && (derived || o.encodedKey)
	var keyColumns, valueColumns []column.Field
	for _, f := range o.declared {
		c := column.Field{Name: f.name, Type: f.Type}
		prefixed := e.prefixed && strings.HasPrefix(f.name, keyPrefix)
		switch {
		case len(o.key) == 1 && o.key[0].name == f.name && (f.Kind == column.Row || f.Kind == column.Map):
			keyColumns = f.Fields // the object is the key itself
		case prefixed || slices.ContainsFunc(o.key, func(r *ref) bool { return r.name == f.name }):
			keyColumns = append(keyColumns, c)
		}
		switch {
		case o.value == nil && !prefixed:
			valueColumns = append(valueColumns, c)
		case o.value != nil && o.value.name == f.name: // no other column is in the value
			valueColumns = f.Fields
		}
	}
	f, _ := formats.Encodable().Find(string(o.mode))
	if e.value, err = f.NewEncoder(&format.EncodeOptions{Schemas: sources, Part: schema.Value, Fields: valueColumns}); err != nil {
		return e, err
	}
	if e.prefixed || o.encodedKey {
		e.key, err = f.NewEncoder(&format.EncodeOptions{Schemas: sources, Part: schema.Key, Fields: keyColumns})
	}
	return e, err
}

func isKeyColumn(c cell) bool { return bytes.HasPrefix(c.name, []byte(keyPrefix)) }

// encodeKey is not done if the row's key is to be written another way.
func (b *builder) encodeKey(topic string, attributes bool) (key []byte, done bool, err error) {
	b.picked = b.picked[:0]
	switch {
	case b.encodedKey && len(b.key) > 0:
		for _, r := range b.key {
			c, err := b.cell(r)
			if err != nil {
				return nil, true, err
			}
			b.picked = append(b.picked, c)
		}
		// One column is the key itself, rather than its only field, if it is an object or the row's key.
		if c := b.picked[0]; len(b.key) == 1 && (c.isNull() || c.json[0] == '{' && !c.isBytes() || b.key[0].is(stream.Key)) {
			key, err = b.encode(schema.Key, topic, c.json)
			return key, true, err
		}
	case attributes:
		if !b.encodedKey {
			return nil, false, nil
		}
		key, err = b.encode(schema.Key, topic, b.row.Get(stream.Key))
		return key, true, err
	default:
		cells, err := b.columns()
		if err != nil {
			return nil, true, err
		}
		b.picked = slices.DeleteFunc(append(b.picked, cells...), func(c cell) bool { return !isKeyColumn(c) })
		if len(b.picked) == 0 {
			return nil, true, nil
		}
	}
	key, err = b.encodeColumns(schema.Key, topic, b.picked)
	return key, true, err
}

func (b *builder) encodeValue(topic string) ([]byte, error) {
	switch {
	case b.value != nil:
		c, err := b.cell(b.value)
		if err == nil && c.isNull() {
			err = b.checkTombstone()
		}
		if err != nil {
			return nil, err
		}
		return b.encode(schema.Value, topic, c.json)
	case b.isMessage() && len(b.fields) == 0:
		whole, err := b.scope.Value()
		if err != nil {
			return nil, err
		}
		return b.encode(schema.Value, topic, whole)
	case b.isMessage() && stream.IsNull(b.row.Get(stream.Value)):
		return nil, nil
	}
	cells, err := b.columns()
	if err != nil {
		return nil, err
	}
	if b.encoders.prefixed && !b.isMessage() {
		b.picked = slices.DeleteFunc(append(b.picked[:0], cells...), isKeyColumn)
		cells = b.picked
	}
	return b.encodeColumns(schema.Value, topic, cells)
}

func (b *builder) encodeColumns(part schema.Part, topic string, cells []cell) (_ []byte, err error) {
	if b.object, err = b.appendObject(b.object[:0], cells, nil); err != nil {
		return nil, err
	}
	return b.encode(part, topic, b.object)
}

// encode leaves null as it is: a tombstone has no schema.
func (b *builder) encode(part schema.Part, topic string, json []byte) ([]byte, error) {
	if stream.IsNull(json) {
		return nil, nil
	}
	writer := b.encoders.value
	if part == schema.Key {
		writer = b.encoders.key
	}
	grown, err := writer.AppendMessage(b.out.arena.Tail(), topic, json)
	if err != nil {
		return nil, fmt.Errorf("the %s: %w", part, err)
	}
	return b.out.arena.Keep(grown), nil
}
