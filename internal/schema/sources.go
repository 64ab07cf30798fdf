// Package schema finds the schemas of messages: in files, at a Stencil URL or in a schema registry.
//
// An error that has a stream.Kind is about the place where schemas are kept, and must stop the
// run. Any other is about one message.
package schema

import (
	"cmp"
	"os"
	"strings"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/stream"
)

// A Part is the key or the value of a Kafka message.
type Part string

// The parts, spelled as in a subject's name.
const (
	Key   Part = "key"
	Value Part = "value"
)

// Flag returns the name of this part's variant of a flag.
func (p Part) Flag(name string) string {
	if p == Key {
		return "key-" + name
	}
	return name
}

// DefaultTimeout is how long a call to the registry or Stencil is retried, unless Options say otherwise.
const DefaultTimeout = 10 * time.Second

// Options say where schemas are.
type Options struct {
	Registry   string // URLs with commas between; empty for no registry
	NoRegister bool   // use only schemas that the registry already has

	// For calls to the registry and to Stencil.
	CAFile, CertFile, KeyFile string
	Timeout                   time.Duration

	// Protobuf types come from at most one of Protos, DescriptorSet and StencilURLs.
	Protos, ProtoPaths []string
	DescriptorSet      string
	StencilURLs        []string

	Key, Value PartOptions
}

// PartOptions choose the schema of the key or of the value. Each may be empty.
type PartOptions struct {
	Avro    string // a file, or the JSON itself
	Message string // the name of a Protobuf type
	Subject string
}

// Sources load schemas from the places that Options name.
type Sources struct {
	env     *app.Env
	options Options
}

// NewSources reads and fetches nothing yet.
func NewSources(env *app.Env, o Options) *Sources { return &Sources{env, o} }

func (s *Sources) part(part Part) PartOptions {
	if part == Key {
		return s.options.Key
	}
	return s.options.Value
}

// HasProtos reports whether Protobuf types come from somewhere other than the registry.
func (s *Sources) HasProtos() bool {
	return len(s.options.Protos) > 0 || s.options.DescriptorSet != "" || s.HasStencil()
}

// HasStencil reports whether they come from a URL.
func (s *Sources) HasStencil() bool { return len(s.options.StencilURLs) > 0 }

// HasAvro reports whether an Avro schema is given for a part.
func (s *Sources) HasAvro(part Part) bool { return s.part(part).Avro != "" }

// HasRegistry reports whether a registry is to be used.
func (s *Sources) HasRegistry() bool { return s.options.Registry != "" }

// Registry returns a client of the registry.
func (s *Sources) Registry() (*Registry, error) {
	if !s.HasRegistry() {
		return nil, stream.Usage.Errorf("a schema registry is needed: give --registry URL or set KPIPE_REGISTRY")
	}
	web, err := s.web()
	if err != nil {
		return nil, err
	}
	r, err := newRegistry(web, s.options.Registry, os.Getenv("KPIPE_REGISTRY_AUTH"), os.Getenv("KPIPE_REGISTRY_TOKEN"))
	if err != nil {
		return nil, stream.Usage.Wrap(err)
	}
	r.ReadOnly = s.options.NoRegister
	return r, nil
}

// Subject returns the subject under which a part of a topic's messages has its schema.
func (s *Sources) Subject(part Part, topic string) string {
	return cmp.Or(s.part(part).Subject, topic+"-"+string(part))
}

// MessageName returns the Protobuf type asked for, or "".
func (s *Sources) MessageName(part Part) string { return s.part(part).Message }

// Avro returns the text of the Avro schema given for a part.
func (s *Sources) Avro(part Part) (string, error) {
	given := strings.TrimSpace(s.part(part).Avro)
	if given != "" && strings.ContainsAny(given[:1], `{["`) {
		return given, nil
	}
	text, err := s.env.Files.ReadConfig(s.part(part).Avro)
	if err != nil {
		return "", stream.Usage.Errorf("--%s: %w", part.Flag("avro-schema"), err)
	}
	return string(text), nil
}
