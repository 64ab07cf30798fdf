// Package scalar decodes messages that are one value: text, bytes, or a number from one of Kafka's Java serializers.
package scalar

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"kpipe/internal/format"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// NewString returns a decoder of messages that are text.
func NewString(o *format.DecodeOptions) (format.Decoder, error) {
	return named(o.Fields, declaredType(o.Fields).AppendText)
}

// NewBytes returns a decoder of messages that are bytes.
func NewBytes(o *format.DecodeOptions) (format.Decoder, error) {
	t := declaredType(o.Fields)
	if t.Kind == value.Any {
		t.Kind = value.Bytes
	}
	return named(o.Fields, t.AppendText)
}

// A Number is the layout of one of Kafka's Java serializers.
type Number struct {
	name    string
	size    int
	isFloat bool
}

// The serializers of numbers.
var (
	Short   = Number{"short", 2, false}
	Integer = Number{"integer", 4, false}
	Long    = Number{"long", 8, false}
	Float   = Number{"float", 4, true}
	Double  = Number{"double", 8, true}
)

// NewDecoder returns a decoder of what that serializer writes.
func (n Number) NewDecoder(o *format.DecodeOptions) (format.Decoder, error) {
	t := declaredType(o.Fields)
	return named(o.Fields, func(dst, message []byte) ([]byte, error) {
		if len(message) != n.size {
			return dst, fmt.Errorf("a Java %s takes %d bytes, not %d", n.name, n.size, len(message))
		}
		return t.Append(dst, n.appendJSON(make([]byte, 0, 32), message))
	})
}

func (n Number) appendJSON(dst, message []byte) []byte {
	var padded [8]byte
	copy(padded[:], message)
	bits := binary.BigEndian.Uint64(padded[:])
	switch {
	case !n.isFloat:
		return strconv.AppendInt(dst, int64(bits)>>(64-8*n.size), 10)
	case n.size == 4:
		return value.AppendFloat(dst, float64(math.Float32frombits(uint32(bits>>32))), 32)
	}
	return value.AppendFloat(dst, math.Float64frombits(bits), 64)
}

func declaredType(fields []value.Field) *value.Type {
	if len(fields) == 0 {
		return new(value.Type)
	}
	return new(fields[0].Type)
}

// named puts the value into an object, if a field is declared.
func named(fields []value.Field, decode format.DecoderFunc) (format.Decoder, error) {
	if len(fields) == 0 {
		return decode, nil
	}
	if len(fields) > 1 {
		return nil, errors.New("its message is a single value, so it takes at most one field")
	}
	opening := stream.AppendName([]byte("{"), []byte(fields[0].Name))
	return format.DecoderFunc(func(dst, message []byte) ([]byte, error) {
		dst, err := decode(append(dst, opening...), message)
		return append(dst, '}'), err
	}), nil
}
