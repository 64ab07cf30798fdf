package mcsink

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	mc "kpipe/internal/maxcompute"
)

// A message ties a Protobuf type to a struct or a row, and holds the values of
// the one last scanned. Reading the wire format straight into a record needs no
// decoded message, and so no allocation.
type message struct {
	descriptor protoreflect.MessageDescriptor
	path       string
	fields     []*field
	byNumber   []*field // for the small numbers
	byColumn   []*field
	presence   int // the column that only says that the message was set, or -1
}

type field struct {
	descriptor protoreflect.FieldDescriptor
	kind       protoreflect.Kind
	family     family
	wireType   protowire.Type
	repeated   bool
	nullable   bool     // unset differs from zero
	dropEmpty  bool     // --empty-as-null applies
	oneof      []*field // its rivals
	enum       map[int32][]byte

	column *node    // nil if it has none
	node   *node    // of one value: column, or its element
	inner  *message // of a struct or a Timestamp

	values []wireValue
	merged []byte
}

type wireValue struct {
	number uint64
	bytes  []byte
}

// A schemaGap is something in a message that newer descriptors might explain.
type schemaGap struct{ what string }

func (g *schemaGap) Error() string { return g.what }

const smallNumbers = 128

// bind ties a type to the fields of n. It fails if a field cannot go into its column.
func (e *encoder) bind(descriptor protoreflect.MessageDescriptor, n *node, chosen bool) (*message, error) {
	m := &message{descriptor: descriptor, path: n.path, byColumn: make([]*field, len(n.fields)), presence: mc.FieldIndex(n.Fields, presenceField)}
	for i := range descriptor.Fields().Len() {
		f := newField(descriptor.Fields().Get(i))
		f.dropEmpty = e.emptyAsNull && f.kind == protoreflect.StringKind
		m.fields = append(m.fields, f)
		if number := int(f.descriptor.Number()); number < smallNumbers {
			m.byNumber = append(m.byNumber, make([]*field, max(0, number+1-len(m.byNumber)))...)
			m.byNumber[number] = f
		}
		name := string(f.descriptor.Name())
		c := mc.FieldIndex(n.Fields, name)
		if c < 0 {
			continue
		}
		if other := m.byColumn[c]; other != nil {
			return nil, fmt.Errorf("fields %s and %s would be one column", other.descriptor.FullName(), name)
		}
		m.byColumn[c], f.column = f, n.fields[c]
		chosen := chosen || n == e.root && (c >= len(e.plan.table.Columns) || mc.FieldIndex(e.declared, name) >= 0)
		if err := e.bindField(f, chosen); err != nil {
			return nil, err
		}
	}
	for _, f := range m.fields {
		if oneof := f.descriptor.ContainingOneof(); oneof != nil {
			for i := range oneof.Fields().Len() {
				if rival := m.fields[oneof.Fields().Get(i).Index()]; rival != f {
					f.oneof = append(f.oneof, rival)
				}
			}
		}
	}
	return m, nil
}

func newField(fd protoreflect.FieldDescriptor) *field {
	f := &field{descriptor: fd, kind: fd.Kind(), family: familyOf(fd), repeated: fd.Cardinality() == protoreflect.Repeated}
	f.nullable = fd.HasPresence() && (fd.Message() != nil || !fd.ContainingMessage().IsMapEntry())
	switch f.kind {
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		f.wireType = protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		f.wireType = protowire.Fixed64Type
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		f.wireType = protowire.BytesType
	case protoreflect.GroupKind:
		f.wireType = protowire.StartGroupType
	default:
		f.wireType = protowire.VarintType
	}
	if enum := fd.Enum(); enum != nil {
		f.enum = map[int32][]byte{}
		for i := enum.Values().Len() - 1; i >= 0; i-- { // of aliases the first wins
			value := enum.Values().Get(i)
			f.enum[int32(value.Number())] = []byte(value.Name())
		}
	}
	return f
}

func (e *encoder) bindField(f *field, chosen bool) (err error) {
	f.node = f.column
	if f.repeated && f.column.Kind == mc.Array {
		f.node = f.column.elem
	}
	if f.node.Kind == mc.Unsupported { // only a message that has the field is dirty
		f.nullable = f.node == f.column
		return nil
	}
	if f.repeated != (f.column.Kind == mc.Array) || !f.family.fits(f.node.Kind, chosen) {
		return fmt.Errorf("field %s is %s, which column %s (%.200s) cannot hold, and no column is ever retyped",
			f.descriptor.FullName(), protoTypeText(f.descriptor), f.column.path, f.column.Type)
	}
	switch f.family {
	case familyMessage:
		f.inner, err = e.bind(f.descriptor.Message(), f.node, chosen)
	case familyTime:
		parts := []mc.Field{{Name: "seconds", Type: &mc.Type{Kind: mc.BigInt}}, {Name: "nanos", Type: &mc.Type{Kind: mc.Int}}}
		f.inner, err = e.bind(f.descriptor.Message(), newNode(&mc.Type{Kind: mc.Struct, Fields: parts}, f.node.path), false)
	}
	return err
}

func protoTypeText(fd protoreflect.FieldDescriptor) string {
	text := fd.Kind().String()
	if fd.Message() != nil {
		text = string(fd.Message().FullName())
	}
	if fd.Cardinality() == protoreflect.Repeated {
		text = "repeated " + text
	}
	return text
}

func (m *message) field(number protowire.Number) *field {
	if int(number) < len(m.byNumber) {
		return m.byNumber[number]
	}
	if fd := m.descriptor.Fields().ByNumber(number); fd != nil {
		return m.fields[fd.Index()]
	}
	return nil
}

// scan sorts a message's values by field.
func (e *encoder) scan(m *message, data []byte) error {
	for _, f := range m.fields {
		f.values = f.values[:0]
	}
	for len(data) > 0 {
		number, wireType, n := protowire.ConsumeTag(data)
		if n < 0 {
			return m.malformed(protowire.ParseError(n))
		}
		v, size := consume(number, wireType, data[n:])
		if size < 0 {
			return m.malformed(protowire.ParseError(size))
		}
		data = data[n+size:]
		switch f := m.field(number); {
		case f == nil:
			if !e.ignoreUnknown || !e.settled {
				return &schemaGap{fmt.Sprintf("the message has a field %d that type %s lacks; --ignore-unknown leaves it out", number, m.descriptor.FullName())}
			}
			e.ignored++
		case f.column == nil:
			if !e.ignoreUnknown {
				return fmt.Errorf("field %s has no column inside %.200s; raise --max-depth, or leave it out with --ignore-unknown", f.descriptor.Name(), m.path)
			}
			e.ignored++
		case wireType == f.wireType:
			for _, rival := range f.oneof {
				rival.values = rival.values[:0]
			}
			f.values = append(f.values, v)
		case wireType == protowire.BytesType && f.repeated && f.inner == nil:
			if err := f.unpack(v.bytes); err != nil {
				return m.malformed(err)
			}
		default:
			return &schemaGap{fmt.Sprintf("field %s was not written as %s", f.descriptor.FullName(), protoTypeText(f.descriptor))}
		}
	}
	return nil
}

func (m *message) malformed(err error) error {
	return fmt.Errorf("the bytes are no %s message: %w", m.descriptor.FullName(), err)
}

func consume(number protowire.Number, wireType protowire.Type, data []byte) (v wireValue, size int) {
	switch wireType {
	case protowire.VarintType:
		v.number, size = protowire.ConsumeVarint(data)
	case protowire.BytesType:
		v.bytes, size = protowire.ConsumeBytes(data)
	case protowire.Fixed64Type:
		v.number, size = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var n uint32
		n, size = protowire.ConsumeFixed32(data)
		v.number = uint64(n)
	case protowire.StartGroupType:
		v.bytes, size = protowire.ConsumeGroup(number, data)
	default:
		size = protowire.ConsumeFieldValue(number, wireType, data) // for its error
	}
	return v, size
}

func (f *field) unpack(packed []byte) error {
	for len(packed) > 0 {
		// Each element takes two bytes of a cell at least, and far more memory here.
		if len(f.values) > mc.MaxCellBytes/2 {
			return fmt.Errorf("field %s has more elements than a cell can hold", f.descriptor.Name())
		}
		v, size := consume(0, f.wireType, packed)
		if size < 0 {
			return protowire.ParseError(size)
		}
		f.values, packed = append(f.values, v), packed[size:]
	}
	return nil
}

func (f *field) isNull() bool {
	return f.nullable && len(f.values) == 0 || f.dropEmpty && !f.repeated && len(f.value().bytes) == 0
}

// value returns a singular field's value: the last one, or for a message all of them merged.
func (f *field) value() wireValue {
	switch {
	case len(f.values) == 0:
		return wireValue{}
	case len(f.values) == 1 || f.descriptor.Message() == nil:
		return f.values[len(f.values)-1]
	}
	f.merged = f.merged[:0]
	for _, v := range f.values {
		f.merged = append(f.merged, v.bytes...)
	}
	return wireValue{bytes: f.merged}
}
