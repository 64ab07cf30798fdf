// Package protobuf converts between Protobuf's wire format and JSON. A message type is compiled to
// a plan, and messages are walked by it with no reflection.
package protobuf

import (
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"kpipe/internal/column"
	"kpipe/internal/format/typed"
	"kpipe/internal/stream"
)

// A Message decodes and encodes one message type. It is safe for concurrent use.
type Message struct {
	name      string
	form      form
	fields    []field // as declared
	names     typed.Names
	ascending []int   // indexes of fields, by their numbers
	low       []int16 // for a low field number, its index plus one
	high      map[protowire.Number]int
	oneofs    int
}

type field struct {
	name, prefix string // the prefix is "name":
	absent       string // the JSON of a field that is not on the wire
	number       protowire.Number
	kind         protoreflect.Kind
	wire         protowire.Type
	oneof        int // or -1

	list, isMap, packed, required bool
	implicit                      bool // its zero is not written
	anyBytes                      bool // a string that need not be UTF-8

	message *Message
	symbols map[int32]string // as JSON
	numbers map[string]int32
}

// Plans compiles message types, each one once. It is not safe for concurrent use.
type Plans map[protoreflect.MessageDescriptor]*Message

// Compile returns the plan of a message type.
func (p Plans) Compile(d protoreflect.MessageDescriptor) *Message {
	const lowNumbers = 1024
	if m := p[d]; m != nil {
		return m
	}
	m := &Message{name: string(d.FullName()), form: formOf(d), oneofs: d.Oneofs().Len(), high: map[protowire.Number]int{}}
	p[d] = m
	for i := range d.Fields().Len() {
		fd := d.Fields().Get(i)
		m.fields, m.ascending = append(m.fields, p.field(fd)), append(m.ascending, i)
		m.names.Add(string(fd.Name()), fd.JSONName())
		if number := int(fd.Number()); number < lowNumbers && i < lowNumbers {
			m.low = append(m.low, make([]int16, max(0, number+1-len(m.low)))...)
			m.low[number] = int16(i + 1)
		} else {
			m.high[fd.Number()] = i + 1
		}
	}
	slices.SortFunc(m.ascending, func(a, b int) int { return int(m.fields[a].number - m.fields[b].number) })
	if d.IsMapEntry() || m.form == formWrapper { // these have zeros where other messages have nulls
		for i := range m.fields {
			if f := &m.fields[i]; !f.list && !f.isMap && f.message == nil {
				f.absent = defaultJSON(d.Fields().Get(i))
			}
		}
	}
	return m
}

// index returns the index of the field with this number, or -1.
func (m *Message) index(number protowire.Number) int {
	if int(number) < len(m.low) && m.low[number] > 0 {
		return int(m.low[number]) - 1
	}
	return m.high[number] - 1
}

func (p Plans) field(d protoreflect.FieldDescriptor) field {
	f := field{
		name: string(d.Name()), prefix: strconv.Quote(string(d.Name())) + ":", absent: "null",
		number: d.Number(), kind: d.Kind(), wire: wireType(d.Kind()), oneof: -1,
		list: d.IsList(), isMap: d.IsMap(), packed: d.IsPacked(), required: d.Cardinality() == protoreflect.Required,
		anyBytes: d.Syntax() == protoreflect.Proto2,
	}
	switch {
	case f.list:
		f.absent = "[]"
	case f.isMap:
		f.absent = "{}"
	case d.ContainingOneof() != nil:
		f.oneof = d.ContainingOneof().Index()
	case !d.HasPresence() || d.HasDefault():
		f.absent, f.implicit = defaultJSON(d), !d.HasPresence() && !d.ContainingMessage().IsMapEntry()
	}
	if d.Message() != nil {
		f.message = p.Compile(d.Message())
	}
	if d.Enum() != nil {
		f.symbols, f.numbers = map[int32]string{}, map[string]int32{}
		values := d.Enum().Values()
		for i := values.Len() - 1; i >= 0; i-- { // of aliases, the first is the name
			name, number := string(values.Get(i).Name()), int32(values.Get(i).Number())
			f.symbols[number], f.numbers[name] = strconv.Quote(name), number
		}
	}
	return f
}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	}
	return protowire.VarintType
}

func defaultJSON(d protoreflect.FieldDescriptor) string {
	switch v := d.Default(); d.Kind() {
	case protoreflect.EnumKind:
		if symbol := d.Enum().Values().ByNumber(v.Enum()); symbol != nil {
			return strconv.Quote(string(symbol.Name()))
		}
	case protoreflect.StringKind:
		return string(stream.AppendText(nil, []byte(v.String())))
	case protoreflect.BytesKind:
		return string(stream.AppendBase64(nil, v.Bytes()))
	case protoreflect.FloatKind:
		return string(column.AppendFloat(nil, v.Float(), 32))
	case protoreflect.DoubleKind:
		return string(column.AppendFloat(nil, v.Float(), 64))
	}
	return d.Default().String()
}
