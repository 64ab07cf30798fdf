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

// Integer is the format of one of Kafka's Java serializers of integers, which take size bytes.
func Integer(name string, size int) format.NewDecoder {
	return number(name, size, func(dst, message []byte) []byte {
		n := int64(int8(message[0]))
		for _, b := range message[1:] {
			n = n<<8 | int64(b)
		}
		return strconv.AppendInt(dst, n, 10)
	})
}

// Float is Integer for the serializers of floats.
func Float(name string, size int) format.NewDecoder {
	return number(name, size, func(dst, message []byte) []byte {
		if size == 4 {
			return value.AppendFloat(dst, float64(math.Float32frombits(binary.BigEndian.Uint32(message))), 32)
		}
		return value.AppendFloat(dst, math.Float64frombits(binary.BigEndian.Uint64(message)), 64)
	})
}

func number(name string, size int, appendJSON func(dst, message []byte) []byte) format.NewDecoder {
	return func(o *format.DecodeOptions) (format.Decoder, error) {
		t := declaredType(o.Fields)
		return named(o.Fields, func(dst, message []byte) ([]byte, error) {
			if len(message) != size {
				return dst, fmt.Errorf("a Java %s takes %d bytes, not %d", name, size, len(message))
			}
			return t.Append(dst, appendJSON(make([]byte, 0, 32), message))
		})
	}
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
