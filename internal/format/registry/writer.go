package registry

import (
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/reflect/protoreflect"

	"kpipe/internal/format"
	"kpipe/internal/format/avro"
	"kpipe/internal/format/protobuf"
	"kpipe/internal/schema"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// A writer encodes one part of messages, with the schema that the flags give, else the latest of
// the topic's subject, else one derived from the values. It is safe for concurrent use.
type writer struct {
	sources  *schema.Sources
	part     schema.Part
	registry *schema.Registry
	times    *value.TimeSettings

	bare codec // set if no registry is used
	open func(subject string) (codec, error)

	mu               sync.RWMutex
	topics, subjects map[string]codec
	err              error // kept, so that every worker does not wait out the same outage
}

// NewAvroEncoder returns an encoder of Avro. Declared fields give a derived schema its types.
func NewAvroEncoder(o *format.EncodeOptions) (format.Encoder, error) {
	w, err := newWriter(o)
	if err != nil {
		return nil, err
	}
	return w, w.useAvro(o.Fields)
}

// NewProtobufEncoder returns an encoder of Protobuf.
func NewProtobufEncoder(o *format.EncodeOptions) (format.Encoder, error) {
	w, err := newWriter(o)
	if err != nil {
		return nil, err
	}
	return w, w.useProtobuf()
}

// newWriter asks the registry nothing yet.
func newWriter(o *format.EncodeOptions) (w *writer, err error) {
	w = &writer{sources: o.Schemas, part: o.Part, times: o.Times, topics: map[string]codec{}, subjects: map[string]codec{}}
	if o.Schemas.HasRegistry() {
		w.registry, err = o.Schemas.Registry()
	}
	return w, err
}

func (w *writer) AppendMessage(dst []byte, topic string, raw []byte) ([]byte, error) {
	if w.registry == nil {
		return w.bare(dst, raw)
	}
	w.mu.RLock()
	encode := w.topics[topic]
	w.mu.RUnlock()
	if encode == nil {
		var err error
		if encode, err = w.openTopic(topic); err != nil {
			return dst, err
		}
	}
	return encode(dst, raw)
}

func (w *writer) openTopic(topic string) (codec, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	subject := w.sources.Subject(w.part, topic)
	if w.err == nil && w.subjects[subject] == nil {
		w.subjects[subject], w.err = w.open(subject)
	}
	if w.err != nil {
		return nil, stream.Failed.Wrap(w.err)
	}
	w.topics[topic] = w.subjects[subject]
	return w.topics[topic], nil
}

func framed(frame []byte, encode codec) codec {
	return func(dst, raw []byte) ([]byte, error) {
		out, err := encode(append(dst, frame...), raw)
		if err != nil {
			return dst, err
		}
		return out, nil
	}
}

func (w *writer) framedAvro(id uint32, s *avro.Schema) codec {
	s.Times = w.times
	if !s.IsBytes() {
		return framed(schema.AppendFrame(nil, id), s.AppendMessage)
	}
	return framed(schema.AppendFrame(nil, id), func(dst, raw []byte) ([]byte, error) {
		b, err := new(stream.Arena).Bytes(raw)
		return append(dst, b...), err
	})
}

func (w *writer) registerAvro(subject string, s *avro.Schema) (codec, error) {
	id, err := w.registry.Register(subject, sr.Schema{Schema: s.String()})
	return w.framedAvro(id, s), err
}

func (w *writer) useAvro(declared []value.Field) error {
	if w.sources.HasAvro(w.part) {
		s, err := avro.Open(w.sources, w.part)
		if err != nil {
			return err
		}
		s.Times = w.times
		w.bare, w.open = s.AppendMessage, func(subject string) (codec, error) { return w.registerAvro(subject, s) }
		return nil
	}
	if w.registry == nil {
		return stream.Usage.Errorf("Avro needs --%s, or a --registry to keep a derived schema in", w.part.Flag("avro-schema"))
	}
	if _, err := (avro.Shape{}).Declare(declared); err != nil {
		return stream.Usage.Wrap(err)
	}
	w.open = func(subject string) (codec, error) { return w.latestAvro(subject, declared) }
	return nil
}

// latestAvro goes on from a derived schema, and writes by any other as it stands.
func (w *writer) latestAvro(subject string, declared []value.Field) (codec, error) {
	d := &deriver{declared: declared, times: w.times, register: func(s *avro.Schema) (codec, error) { return w.registerAvro(subject, s) }}
	found, err := w.registry.Latest(subject)
	if errors.Is(err, schema.ErrNoSubject) {
		return d.appendMessage, nil
	}
	if err != nil {
		return nil, err
	}
	if found.Type != schema.Avro {
		return nil, fmt.Errorf("subject %q holds a %s schema, not Avro", subject, found.Type)
	}
	s, err := avro.Parse(found.Text, found.Imports...)
	if err != nil {
		return nil, fmt.Errorf("subject %q: %w", subject, err)
	}
	if shape, derived := avro.Continue(s); derived && !w.registry.ReadOnly {
		d.shape = shape
		if len(declared) == 0 {
			d.current.Store(new(w.framedAvro(found.ID, s)))
		}
		return d.appendMessage, nil
	}
	return w.framedAvro(found.ID, s), nil
}

func (w *writer) protobufCodec(descriptor protoreflect.MessageDescriptor) codec {
	m := protobuf.Plans{}.Compile(descriptor)
	m.Times = w.times
	return m.AppendMessage
}

func (w *writer) useProtobuf() error {
	if !w.sources.HasProtos() && w.registry != nil {
		w.open = w.latestProtobuf
		return nil
	}
	messages, err := w.sources.Messages(w.part)
	if err != nil {
		return err
	}
	w.bare = w.protobufCodec(messages.Descriptor())
	w.open = func(subject string) (codec, error) {
		id, err := messages.Register(w.registry, subject)
		return framed(schema.AppendIndexes(schema.AppendFrame(nil, id), messages.Descriptor()), w.bare), err
	}
	return nil
}

func (w *writer) latestProtobuf(subject string) (codec, error) {
	found, err := w.registry.Latest(subject)
	if errors.Is(err, schema.ErrNoSubject) {
		return nil, fmt.Errorf("%w; give the message type with --proto", err)
	}
	if err != nil {
		return nil, err
	}
	file, err := found.File()
	if err != nil {
		return nil, fmt.Errorf("subject %q: %w", subject, err)
	}
	message, err := schema.FindMessage(w.sources.MessageName(w.part), file)
	if err == nil && message.ParentFile() != file {
		err = fmt.Errorf("%s is only imported by its schema", message.FullName())
	}
	if err != nil {
		return nil, fmt.Errorf("subject %q: --%s: %w", subject, w.part.Flag("message"), err)
	}
	return framed(schema.AppendIndexes(schema.AppendFrame(nil, found.ID), message), w.protobufCodec(message)), nil
}
