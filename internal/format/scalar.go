package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"kpipe/internal/column"
)

// newScalar decodes a message that is one value. A declared field gives it a name and a type.
func newScalar(name string, fields []column.Field) (Decoder, error) {
	if len(fields) > 1 {
		return nil, errors.New("its message is a single value, so it takes at most one field")
	}
	var t column.Type
	if len(fields) == 1 {
		t = fields[0].Type
	}
	if t.Kind == column.Any && name == "bytes" {
		t.Kind = column.Bytes
	}
	decode := decoderFunc(t.AppendText)
	if name != "string" && name != "bytes" {
		decode = func(dst, message []byte) ([]byte, error) {
			number, err := appendJavaNumber(make([]byte, 0, 32), message, name)
			if err != nil {
				return dst, err
			}
			return t.Append(dst, number)
		}
	}
	if len(fields) == 0 {
		return decode, nil
	}
	opening := column.AppendName([]byte("{"), []byte(fields[0].Name))
	return decoderFunc(func(dst, message []byte) ([]byte, error) {
		dst, err := decode(append(dst, opening...), message)
		return append(dst, '}'), err
	}), nil
}

// appendJavaNumber reads what Kafka's serializer of that name wrote.
func appendJavaNumber(dst, message []byte, name string) ([]byte, error) {
	size := 8
	switch name {
	case "short":
		size = 2
	case "integer", "float":
		size = 4
	}
	if len(message) != size {
		return dst, fmt.Errorf("a Java %s takes %d bytes, not %d", name, size, len(message))
	}
	var padded [8]byte
	copy(padded[:], message)
	bits := binary.BigEndian.Uint64(padded[:])
	switch name {
	case "float":
		return column.AppendFloat(dst, float64(math.Float32frombits(uint32(bits>>32))), 32), nil
	case "double":
		return column.AppendFloat(dst, math.Float64frombits(bits), 64), nil
	}
	return strconv.AppendInt(dst, int64(bits)>>(64-8*size), 10), nil
}
