package mcsink

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	mc "kpipe/internal/maxcompute"
	"kpipe/internal/schema"
	"kpipe/internal/stream"
)

// protoOptions say where the Protobuf messages are and what they become.
type protoOptions struct {
	messages *schema.Messages
	only     string // the one type to take from the registry, or "" for any
	from     stream.Attribute
	refresh  time.Duration

	int32Type, floatType, doubleType *mc.Type
}

// resolve returns the type and the bytes of a row's message.
func (o *protoOptions) resolve(row *stream.Row, arena *stream.Arena) (protoreflect.MessageDescriptor, []byte, error) {
	value := row.Get(o.from)
	if value == nil {
		return nil, nil, fmt.Errorf("the row has no %s to read as Protobuf", o.from)
	}
	if stream.IsNull(value) {
		return nil, nil, errTombstone
	}
	data, err := arena.Bytes(value)
	if err != nil {
		return nil, nil, err
	}
	descriptor, data, err := o.messages.Resolve(data)
	if err == nil && o.only != "" && !strings.HasSuffix("."+string(descriptor.FullName()), "."+o.only) {
		err = fmt.Errorf("the message is a %s, not a %s", descriptor.FullName(), o.only)
	}
	return descriptor, data, err
}

// readMessage scans a row's message.
func (e *encoder) readMessage(row *stream.Row) (*message, error) {
	descriptor, data, err := e.protobuf.resolve(row, &e.arena)
	if err != nil {
		return nil, err
	}
	m := e.messages[descriptor]
	if m == nil {
		if !e.plan.messages[descriptor] {
			return nil, &schemaGap{"the table has not been fitted to type " + string(descriptor.FullName())}
		}
		if m, err = e.bind(descriptor, e.root, false); err != nil {
			return nil, err
		}
		e.messages[descriptor] = m
	}
	return m, e.scan(m, data)
}

// field writes a scanned field that is not null.
func (e *encoder) field(f *field) error {
	if !f.repeated {
		return e.protoValue(f, f.value())
	}
	e.record.Count(len(f.values))
	for _, v := range f.values {
		if err := e.item(f.node); err != nil {
			return err
		}
		if err := e.protoValue(f, v); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) protoValue(f *field, v wireValue) (err error) {
	if f.node.Kind == mc.Unsupported {
		return f.node.errorf("%w", errUnsupported)
	}
	if f.inner != nil {
		if err := e.scan(f.inner, v.bytes); err != nil {
			return err
		}
	}
	if v.number > math.MaxUint32 && f.overflows(v.number) {
		return &schemaGap{fmt.Sprintf("field %s has a number that does not fit its type, %s", f.descriptor.FullName(), f.kind)}
	}
	switch t := f.node.Type; f.family {
	case familyMessage:
		return e.protoStruct(f.inner, f.node)
	case familyBool:
		e.record.Bool(v.number != 0)
	case familyBytes:
		e.record.Bytes(v.bytes)
	case familyText:
		err = e.protoText(f, v)
	case familyInt32, familyInt64:
		err = e.protoInteger(f.node, f.kind, v.number)
	case familyFloat:
		err = e.protoFloat(f.node, float64(math.Float32frombits(uint32(v.number))), 32)
	case familyDouble:
		err = e.protoFloat(f.node, math.Float64frombits(v.number), 64)
	case familyTime:
		err = e.protoTime(t, int64(f.inner.field(1).value().number), int64(f.inner.field(2).value().number))
	case familyJSON:
		err = e.protoJSON(t, v.bytes)
	}
	if err != nil {
		return f.node.errorf("%w", err)
	}
	return nil
}

// overflows reports whether a number of over 32 bits was written for a wider type than the field's.
// Protobuf's own readers cut it short.
func (f *field) overflows(raw uint64) bool {
	if f.kind == protoreflect.Int32Kind || f.kind == protoreflect.EnumKind {
		return int64(raw) != int64(int32(raw))
	}
	return f.kind == protoreflect.Uint32Kind || f.kind == protoreflect.Sint32Kind
}

func (e *encoder) protoStruct(m *message, n *node) error {
	for i, f := range m.byColumn {
		switch {
		case f == nil && i == m.presence && n.fields[i].Kind == mc.Boolean:
			e.record.Item()
			e.record.Bool(true)
		case f == nil || f.isNull():
			e.record.NullItem()
		default:
			if err := e.item(n); err != nil {
				return err
			}
			if err := e.field(f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *encoder) protoText(f *field, v wireValue) error {
	text := v.bytes
	if f.enum == nil {
		if !utf8.Valid(text) {
			return errors.New("the string is not UTF-8")
		}
	} else if text = f.enum[int32(v.number)]; text == nil {
		if !e.ignoreUnknown || !e.settled {
			return &schemaGap{fmt.Sprintf("enum %s has no value %d; --ignore-unknown stores the number", f.descriptor.Enum().FullName(), int32(v.number))}
		}
		text = e.arena.Keep(strconv.AppendInt(e.arena.Tail(), int64(int32(v.number)), 10))
	}
	return e.text(f.node.Type, text)
}

func (e *encoder) protoInteger(to *node, kind protoreflect.Kind, raw uint64) error {
	n, huge := int64(raw), false
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		n = int64(int32(raw))
	case protoreflect.Uint32Kind:
		n = int64(uint32(raw))
	case protoreflect.Sint32Kind:
		n = protowire.DecodeZigZag(raw & math.MaxUint32)
	case protoreflect.Sint64Kind:
		n = protowire.DecodeZigZag(raw)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		huge = n < 0
	default:
	}
	if to.Kind.IsInteger() && !huge && e.integer(to.Type, n) == nil {
		return nil
	}
	// As a JSON number it goes to any other column, or is refused in the usual words.
	if huge {
		return e.scalar(to, e.arena.Keep(strconv.AppendUint(e.arena.Tail(), raw, 10)))
	}
	return e.scalar(to, e.arena.Keep(strconv.AppendInt(e.arena.Tail(), n, 10)))
}

// protoFloat changes type by way of the shortest decimal text, so that the float 0.1 is the DOUBLE 0.1.
func (e *encoder) protoFloat(to *node, f float64, bits int) error {
	if to.Kind == mc.Float && bits == 32 || to.Kind == mc.Double && bits == 64 || math.IsNaN(f) || math.IsInf(f, 0) {
		return e.float(to.Type, f)
	}
	return e.scalar(to, e.arena.Keep(strconv.AppendFloat(e.arena.Tail(), f, 'g', -1, bits)))
}

func (e *encoder) protoTime(t *mc.Type, seconds, nanos int64) error {
	if nanos < 0 || nanos >= 1e9 {
		return fmt.Errorf("%d is not the nanos of a Timestamp", nanos)
	}
	at := time.Unix(seconds, nanos)
	if err := checkYear(at); err != nil {
		return fmt.Errorf("cannot store second %d: %w", seconds, err)
	}
	if err := e.time(t, at); err != nil {
		return fmt.Errorf("cannot store %s: %w", at.UTC().Format(time.RFC3339Nano), err)
	}
	return nil
}

// protoJSON writes a google.protobuf.Struct as compact JSON, with its names in order.
func (e *encoder) protoJSON(t *mc.Type, data []byte) error {
	var value structpb.Struct
	if err := (proto.UnmarshalOptions{RecursionLimit: 3 * stream.MaxDepth}).Unmarshal(data, &value); err != nil {
		return err
	}
	text, err := protojson.Marshal(&value)
	if err != nil {
		return err
	}
	var compact bytes.Buffer // protojson varies its spacing on purpose
	if err := json.Compact(&compact, text); err != nil {
		return err
	}
	return e.text(t, compact.Bytes())
}
