package mcsink

import (
	"fmt"

	"google.golang.org/protobuf/reflect/protoreflect"

	mc "kpipe/internal/maxcompute"
)

// The well-known types that are not stored as any other message.
const (
	timestampName = "google.protobuf.Timestamp"
	durationName  = "google.protobuf.Duration"
	structName    = "google.protobuf.Struct"
)

// presenceField is the one field of a message that has no other, since a STRUCT needs at least one.
const presenceField = "_set"

// maxUnrolled stops a type that refers to itself twice, which doubles at each level.
const maxUnrolled = 20_000

// protoColumns maps a message type to columns.
func (c *config) protoColumns(message protoreflect.MessageDescriptor) ([]mc.Field, error) {
	m := protoMapper{config: c}
	fields := m.fields(message, c.maxDepth)
	if m.count > maxUnrolled {
		return nil, fmt.Errorf("message %s unrolls to more than %d fields; lower --max-depth", message.FullName(), maxUnrolled)
	}
	return fields, nil
}

type protoMapper struct {
	*config
	count int
}

func (m *protoMapper) fields(message protoreflect.MessageDescriptor, depthLeft int) []mc.Field {
	var fields []mc.Field
	for i := 0; i < message.Fields().Len() && m.count <= maxUnrolled; i++ {
		fd := message.Fields().Get(i)
		t := m.fieldType(fd, depthLeft)
		if t == nil {
			continue
		}
		if fd.Cardinality() == protoreflect.Repeated {
			t = &mc.Type{Kind: mc.Array, Elem: t}
		}
		m.count++
		fields = append(fields, mc.Field{Name: string(fd.Name()), Type: t})
	}
	return fields
}

// fieldType returns the type of one value of a field, or nil if it has no column.
func (m *protoMapper) fieldType(fd protoreflect.FieldDescriptor, depthLeft int) *mc.Type {
	switch familyOf(fd) {
	case familyBool:
		return &mc.Type{Kind: mc.Boolean}
	case familyText, familyJSON:
		return &mc.Type{Kind: mc.String}
	case familyBytes:
		return &mc.Type{Kind: mc.Binary}
	case familyInt32:
		if fd.ContainingMessage().FullName() == durationName {
			return &mc.Type{Kind: mc.BigInt}
		}
		return m.protobuf.int32Type
	case familyInt64:
		return &mc.Type{Kind: mc.BigInt}
	case familyFloat:
		return m.protobuf.floatType
	case familyDouble:
		return m.protobuf.doubleType
	case familyTime:
		return m.timestampType
	case familyMessage:
	}
	if depthLeft == 0 {
		return nil
	}
	fields := m.fields(fd.Message(), depthLeft-1)
	if len(fields) == 0 {
		fields = []mc.Field{{Name: presenceField, Type: &mc.Type{Kind: mc.Boolean}}}
	}
	return &mc.Type{Kind: mc.Struct, Fields: fields}
}

// A family is the Protobuf types that go to the same columns.
type family uint8

const (
	familyMessage family = iota
	familyBool
	familyText
	familyBytes
	familyInt32
	familyInt64
	familyFloat
	familyDouble
	familyTime
	familyJSON
)

func familyOf(fd protoreflect.FieldDescriptor) family {
	switch fd.Kind() {
	case protoreflect.BoolKind:
		return familyBool
	case protoreflect.StringKind, protoreflect.EnumKind:
		return familyText
	case protoreflect.BytesKind:
		return familyBytes
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Uint32Kind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return familyInt32
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Uint64Kind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return familyInt64
	case protoreflect.FloatKind:
		return familyFloat
	case protoreflect.DoubleKind:
		return familyDouble
	case protoreflect.MessageKind, protoreflect.GroupKind:
	}
	switch fd.Message().FullName() {
	case timestampName:
		return familyTime
	case structName:
		return familyJSON
	}
	return familyMessage
}

// fits reports whether a column of this kind can go on holding the family. A
// column that the user chose may be narrower, or text for an integer; values
// that do not fit are then dirty records.
func (f family) fits(k mc.Kind, chosen bool) bool {
	switch f {
	case familyBool:
		return k == mc.Boolean
	case familyText:
		return k.IsText()
	case familyBytes:
		return k == mc.Binary
	case familyInt32, familyInt64:
		return k == mc.BigInt || k == mc.Decimal || k.IsInteger() && (chosen || f == familyInt32) || chosen && k.IsText()
	case familyFloat, familyDouble:
		return k == mc.Double || k == mc.Decimal || k == mc.Float && (chosen || f == familyFloat)
	case familyTime:
		return k.IsTime()
	case familyJSON:
		return k.IsText() || k == mc.JSON
	case familyMessage:
	}
	return k == mc.Struct
}
