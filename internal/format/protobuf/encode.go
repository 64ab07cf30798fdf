package protobuf

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"kpipe/internal/format/typed"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

type encoder struct {
	typed.Input
	depth int
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// AppendMessage appends validated JSON as a message, with fields in the order of their numbers so
// that equal keys have equal bytes. The result is never nil, which would be a tombstone.
func (m *Message) AppendMessage(dst, raw []byte) ([]byte, error) {
	if dst == nil {
		dst = []byte{}
	}
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.Reset(m.Times)
	out, err := e.message(dst, m, bytes.TrimSpace(raw))
	if err != nil {
		return dst, fmt.Errorf("cannot be written as Protobuf %s: %w", m.name, err)
	}
	return out, nil
}

func (e *encoder) message(dst []byte, m *Message, raw []byte) (out []byte, err error) {
	if e.depth >= typed.MaxDepth {
		return dst, typed.ErrDeep
	}
	e.depth++
	switch {
	case m.form == formValue:
		out, err = e.dynamicValue(dst, m, raw)
	case stream.IsNull(raw):
		err = typed.Misfit(raw, m.name, nil)
	case m.form == formWrapper:
		out, err = e.field(dst, &m.Fields[0], raw)
	case m.form == formObject || raw[0] == '{':
		out, err = e.object(dst, m, raw)
	default:
		out, err = e.wellKnown(dst, m, raw)
	}
	e.depth--
	return out, err
}

func (e *encoder) object(dst []byte, m *Message, object []byte) ([]byte, error) {
	members, err := e.Members(object)
	if err != nil {
		return dst, typed.Misfit(object, m.name, err)
	}
	values, err := e.Place(members, &m.names)
	if err != nil {
		return dst, err
	}
	for _, i := range m.ascending {
		f := &m.Fields[i]
		setBefore := func(other int) bool { return m.Fields[other].number < f.number && !stream.IsNull(values[other]) }
		if stream.IsNull(values[i]) {
			if f.required {
				err = typed.ErrMissing
			}
		} else if k := slices.IndexFunc(f.excludes, setBefore); k >= 0 {
			err = fmt.Errorf("%s, of the same oneof, is set too", m.Fields[f.excludes[k]].Name)
		} else {
			dst, err = e.field(dst, f, values[i])
		}
		if err != nil {
			return dst, typed.In(f.Name, err)
		}
	}
	return dst, nil
}

// open starts a length-delimited field, guessing that one byte holds its length.
func open(dst []byte, f *Field) (out []byte, start int) {
	dst = append(protowire.AppendTag(dst, f.number, protowire.BytesType), 0)
	return dst, len(dst)
}

func seal(dst []byte, start int) []byte {
	var room [10]byte
	return slices.Replace(dst, start-1, start, protowire.AppendVarint(room[:0], uint64(len(dst)-start))...)
}

func (e *encoder) field(dst []byte, f *Field, raw []byte) ([]byte, error) {
	switch {
	case f.isMap:
		return e.entries(dst, f, raw)
	case f.Repeated:
		return e.list(dst, f, raw)
	}
	return e.single(dst, f, raw)
}

func (e *encoder) list(dst []byte, f *Field, raw []byte) ([]byte, error) {
	elements, err := e.Elements(raw)
	if err != nil {
		return dst, typed.Misfit(raw, "repeated "+f.Kind.String(), err)
	}
	start, packed := 0, f.packed && len(elements) > 0
	if packed {
		dst, start = open(dst, f)
	}
	for i, element := range elements {
		if packed {
			var bits uint64
			bits, err = number(f, element)
			dst = appendNumber(dst, f.wire, bits)
		} else {
			dst, err = e.single(dst, f, element)
		}
		if err != nil {
			return dst, typed.At(i, err)
		}
	}
	if packed {
		dst = seal(dst, start)
	}
	return dst, nil
}

func (e *encoder) entries(dst []byte, f *Field, raw []byte) ([]byte, error) {
	members, err := e.Members(raw)
	if err != nil {
		return dst, typed.Misfit(raw, "map", err)
	}
	for _, m := range members {
		var start int
		dst, start = open(dst, f)
		if dst, err = e.single(dst, &f.Message.Fields[0], e.Keep(stream.AppendString(e.Tail(), m.Name))); err == nil {
			dst, err = e.single(dst, &f.Message.Fields[1], m.Value)
		}
		if err != nil {
			return dst, typed.In(string(m.Name), err)
		}
		dst = seal(dst, start)
	}
	return dst, nil
}

// single appends one occurrence of a field.
func (e *encoder) single(dst []byte, f *Field, raw []byte) (_ []byte, err error) {
	switch {
	case f.Kind == protoreflect.GroupKind:
		dst, err = e.message(protowire.AppendTag(dst, f.number, protowire.StartGroupType), f.Message, raw)
		return protowire.AppendTag(dst, f.number, protowire.EndGroupType), err
	case f.Message != nil:
		dst, start := open(dst, f)
		if dst, err = e.message(dst, f.Message, raw); err != nil {
			return dst, err
		}
		return seal(dst, start), nil
	case f.wire == protowire.BytesType:
		b, err := e.Bytes(raw)
		if f.Kind == protoreflect.StringKind && !f.anyBytes && raw[0] == '{' && !utf8.Valid(b) {
			err = typed.ErrUTF8
		}
		if err != nil || b == nil {
			return dst, typed.Misfit(raw, f.Kind.String(), err)
		}
		if len(b) > 0 || !f.implicit {
			dst = protowire.AppendBytes(protowire.AppendTag(dst, f.number, f.wire), b)
		}
		return dst, nil
	}
	bits, err := number(f, raw)
	if bits != 0 || !f.implicit {
		dst = appendNumber(protowire.AppendTag(dst, f.number, f.wire), f.wire, bits)
	}
	return dst, err
}

func appendNumber(dst []byte, wire protowire.Type, bits uint64) []byte {
	switch wire {
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(dst, uint32(bits))
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(dst, bits)
	}
	return protowire.AppendVarint(dst, bits)
}

// number returns the bits that the wire has for a value.
func number(f *Field, raw []byte) (bits uint64, err error) {
	var signed int64
	var float float64
	switch text := typed.Bare(raw); f.Kind {
	case protoreflect.BoolKind:
		var b bool
		b, err = value.ParseBool(text)
		bits = protowire.EncodeBool(b)
	case protoreflect.EnumKind:
		if n, ok := f.numbers[string(text)]; ok {
			signed = int64(n)
		} else if signed, err = value.ParseInt(text, 32); err != nil {
			err = errors.New("there is no such name or number")
		}
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind, protoreflect.Sint32Kind:
		signed, err = value.ParseInt(text, 32)
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind, protoreflect.Sint64Kind:
		signed, err = value.ParseInt(text, 64)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		bits, err = value.ParseUint(text, 32)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		bits, err = value.ParseUint(text, 64)
	case protoreflect.FloatKind:
		float, err = typed.Float(raw, 32)
		bits = uint64(math.Float32bits(float32(float)))
	case protoreflect.DoubleKind:
		float, err = typed.Float(raw, 64)
		bits = math.Float64bits(float)
	}
	switch {
	case err != nil:
		return 0, typed.Misfit(raw, f.Kind.String(), err)
	case f.Kind == protoreflect.Sint32Kind || f.Kind == protoreflect.Sint64Kind:
		return protowire.EncodeZigZag(signed), nil
	}
	return bits | uint64(signed), nil
}
