// Package schema finds the schemas of messages: in files, at a Stencil URL or in a schema registry.
//
// An error that has a stream.Kind is about the place where schemas are kept, and must stop the
// run. Any other is about one message.
package schema

import (
	"context"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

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

// A ReadFunc returns the text of a schema file.
type ReadFunc func(path string) ([]byte, error)

// Sources are the places that the flags name.
type Sources struct {
	ctx   context.Context
	flags *cli.Context
	read  ReadFunc
}

// Open checks the flags of this package. It reads and fetches nothing.
func Open(ctx context.Context, flags *cli.Context, read ReadFunc) (*Sources, error) {
	s := &Sources{ctx, flags, read}
	if given := s.protoFlags(); len(given) > 1 {
		return nil, stream.Usage.Errorf("--%s and --%s cannot be used together", given[0], given[1])
	}
	if flags.IsSet("proto-path") && !flags.IsSet("proto") {
		return nil, stream.Usage.Errorf("--proto-path needs --proto")
	}
	if flags.IsSet("registry-timeout") && flags.Duration("registry-timeout") <= 0 {
		return nil, stream.Usage.Errorf("--registry-timeout must be above zero")
	}
	for _, name := range []string{"subject", "key-subject"} {
		if flags.IsSet(name) && !s.HasRegistry() { // or messages would quietly go out with no schema id
			return nil, stream.Usage.Errorf("--%s needs a schema registry: give --registry URL or set KPIPE_REGISTRY, and leave out --bare", name)
		}
	}
	return s, nil
}

func (s *Sources) protoFlags() (given []string) {
	for _, name := range []string{"proto", "descriptor-set", "stencil-url"} {
		if s.flags.IsSet(name) {
			given = append(given, name)
		}
	}
	return given
}

// HasProtos reports whether Protobuf types come from somewhere other than the registry.
func (s *Sources) HasProtos() bool { return len(s.protoFlags()) > 0 }

// HasStencil reports whether they come from a URL.
func (s *Sources) HasStencil() bool { return s.flags.IsSet("stencil-url") }

// HasAvro reports whether an Avro schema is given for a part.
func (s *Sources) HasAvro(part Part) bool { return s.flags.IsSet(part.Flag("avro-schema")) }

// HasRegistry reports whether a registry is set and --bare is not.
func (s *Sources) HasRegistry() bool {
	return s.flags.String("registry") != "" && !s.flags.Bool("bare")
}

// Registry returns a client of the registry.
func (s *Sources) Registry() (*Registry, error) {
	if !s.HasRegistry() {
		return nil, stream.Usage.Errorf("a schema registry is needed: give --registry URL or set KPIPE_REGISTRY")
	}
	web, err := s.web()
	if err != nil {
		return nil, err
	}
	r, err := newRegistry(web, s.flags.String("registry"), os.Getenv("KPIPE_REGISTRY_AUTH"), os.Getenv("KPIPE_REGISTRY_TOKEN"))
	if err != nil {
		return nil, stream.Usage.Wrap(err)
	}
	r.ReadOnly = s.flags.Bool("no-register")
	return r, nil
}

// Subject returns the subject under which a part of a topic's messages has its schema.
func (s *Sources) Subject(part Part, topic string) string {
	if subject := s.flags.String(part.Flag("subject")); subject != "" {
		return subject
	}
	return topic + "-" + string(part)
}

// MessageName returns the Protobuf type asked for, or "".
func (s *Sources) MessageName(part Part) string { return s.flags.String(part.Flag("message")) }

// Avro returns the text of the Avro schema given for a part.
func (s *Sources) Avro(part Part) (string, error) {
	name := part.Flag("avro-schema")
	given := strings.TrimSpace(s.flags.String(name))
	if given != "" && strings.ContainsAny(given[:1], `{["`) {
		return given, nil
	}
	text, err := s.read(s.flags.String(name))
	if err != nil {
		return "", stream.Usage.Errorf("--%s: %w", name, err)
	}
	return string(text), nil
}
