package schema

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// CutFrame splits a message in Confluent's framing into its schema id and its body.
func CutFrame(message []byte) (id uint32, body []byte, err error) {
	if len(message) > 0 && message[0] != 0 {
		return 0, nil, fmt.Errorf("not in the schema registry's framing: the first byte is 0x%02x, not 0", message[0])
	}
	if len(message) < 5 {
		return 0, nil, fmt.Errorf("not in the schema registry's framing: %d bytes are too few for a schema id", len(message))
	}
	// Ids are Java's ints. A registry may answer a larger one as it does a wrong path, which stops the run.
	id = binary.BigEndian.Uint32(message[1:])
	if id > math.MaxInt32 {
		return 0, nil, fmt.Errorf("not in the schema registry's framing: %d is too large for a schema id", id)
	}
	return id, message[5:], nil
}

// AppendFrame appends what comes before a body.
func AppendFrame(dst []byte, id uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), id)
}

const maxIndexes = 100

var errIndexes = errors.New("the Protobuf message indexes after the schema id are cut short or invalid")

// cutIndexes appends to path the position of a body's message type, at each level of nesting.
func cutIndexes(path []int, body []byte) ([]int, []byte, error) {
	count, size := binary.Varint(body)
	if size <= 0 || count < 0 || count > maxIndexes {
		return nil, nil, errIndexes
	}
	body = body[size:]
	if count == 0 {
		return append(path, 0), body, nil
	}
	for range count {
		index, size := binary.Varint(body)
		if size <= 0 || index < 0 || index != int64(int32(index)) {
			return nil, nil, errIndexes
		}
		path, body = append(path, int(index)), body[size:]
	}
	return path, body, nil
}

func appendIndexes(dst []byte, path []int) []byte {
	if len(path) == 1 && path[0] == 0 {
		return append(dst, 0)
	}
	dst = binary.AppendVarint(dst, int64(len(path)))
	for _, index := range path {
		dst = binary.AppendVarint(dst, int64(index))
	}
	return dst
}

// AppendIndexes appends the message indexes of a type, which follow the frame in a Protobuf message.
func AppendIndexes(dst []byte, message protoreflect.MessageDescriptor) []byte {
	var path []int
	for ok := true; ok; message, ok = message.Parent().(protoreflect.MessageDescriptor) {
		path = append(path, slices.Index(declared(message.Parent().(container)), message))
	}
	slices.Reverse(path)
	return appendIndexes(dst, path)
}

// A container is a file or a message.
type container interface {
	Messages() protoreflect.MessageDescriptors
}

// declared lists the message types written in a container. Confluent's Java serializer counts
// these, and not the entry types that the compiler makes for map fields.
func declared(c container) (messages []protoreflect.MessageDescriptor) {
	for i := range c.Messages().Len() {
		if m := c.Messages().Get(i); !m.IsMapEntry() {
			messages = append(messages, m)
		}
	}
	return messages
}

// A Tree holds something for each message type of a file, at its message indexes.
type Tree[V any] struct {
	value  V
	nested []Tree[V]
}

// NewTree calls build for each message type of a Protobuf schema.
func NewTree[V any](r *Registered, build func(protoreflect.MessageDescriptor) V) (*Tree[V], error) {
	file, err := r.File()
	if err != nil {
		return nil, err
	}
	return &Tree[V]{nested: branches(file, build)}, nil
}

func branches[V any](c container, build func(protoreflect.MessageDescriptor) V) (trees []Tree[V]) {
	for _, m := range declared(c) {
		trees = append(trees, Tree[V]{build(m), branches(m, build)})
	}
	return trees
}

// Cut reads the message indexes that start a body, and returns what is held there and the rest.
func (t *Tree[V]) Cut(body []byte) (v V, message []byte, err error) {
	var room [8]int
	path, message, err := cutIndexes(room[:0], body)
	if err != nil {
		return v, nil, err
	}
	for _, index := range path {
		if index >= len(t.nested) {
			return v, nil, fmt.Errorf("the schema has no message type at indexes %v", slices.Clone(path))
		}
		t = &t.nested[index]
	}
	return t.value, message, nil
}
