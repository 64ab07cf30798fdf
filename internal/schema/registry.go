package schema

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"kpipe/internal/stream"
)

// The schema languages of the registry.
const (
	Avro     = sr.TypeAvro
	Protobuf = sr.TypeProtobuf
	JSON     = sr.TypeJSON
)

const maxReferences = 1000

// A Registered is a schema from the registry, with all that it refers to.
type Registered struct {
	ID      uint32
	Type    sr.SchemaType
	Text    string
	Imports []Import // each after those that it needs
}

// An Import is a schema that another refers to by name.
type Import struct{ Name, Text string }

// A Registry is a client of a Confluent-compatible schema registry, safe for concurrent use.
type Registry struct {
	// ReadOnly makes Register look a schema up instead of adding it.
	ReadOnly bool

	web     *httpClient
	servers []*sr.Client
	name    string
}

func newRegistry(web *httpClient, urls, login, token string) (*Registry, error) {
	if login != "" && !strings.Contains(login, ":") {
		return nil, errors.New("KPIPE_REGISTRY_AUTH must be USER:PASSWORD")
	}
	r := &Registry{web: web}
	var names []string
	// A comma is part of a password unless a URL follows it.
	for text := range strings.SplitSeq(strings.NewReplacer(",http", "\nhttp", ", http", "\nhttp").Replace(urls), "\n") {
		u, err := parseURL("registry", strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		options := []sr.ClientOpt{sr.URLs(withoutSecrets(u)), sr.HTTPClient(web.client), sr.UserAgent("kpipe")}
		if password, _ := u.User.Password(); u.User != nil {
			options = append(options, sr.BasicAuth(u.User.Username(), password))
		} else if user, password, ok := strings.Cut(login, ":"); ok {
			options = append(options, sr.BasicAuth(user, password))
		} else if token != "" {
			options = append(options, sr.BearerToken(token))
		}
		server, err := sr.NewClient(options...)
		if err != nil {
			return nil, err
		}
		r.servers, names = append(r.servers, server), append(names, withoutSecrets(u))
	}
	r.name = "schema registry " + strings.Join(names, ",")
	return r, nil
}

var (
	// errNotFound says that the registry answered, and does not have what was asked for.
	errNotFound = errors.New("not in the schema registry")
	// ErrNoSubject says that a subject has no schema.
	ErrNoSubject = errors.New("has no schema in the registry")
)

// call tries the servers in turn. Its error is errNotFound or one that stops the run.
func call[T any](r *Registry, what string, do func(context.Context, *sr.Client) (T, error)) (found T, err error) {
	err = r.web.retry(func(ctx context.Context, attempt int) (err error) {
		found, err = do(ctx, r.servers[attempt%len(r.servers)])
		if reply, ok := errors.AsType[*sr.ResponseError](err); ok {
			return &statusError{reply.StatusCode, reply.ErrorCode, reply.Message}
		}
		return err
	})
	// A 404 without one of these codes comes from a wrong URL, which would make every record dirty.
	if reply, ok := errors.AsType[*statusError](err); ok && reply.status == http.StatusNotFound && reply.code >= 40401 && reply.code <= 40403 {
		return found, fmt.Errorf("%s is %w", what, errNotFound)
	}
	return found, failure(r.name+": "+what, "KPIPE_REGISTRY_AUTH, KPIPE_REGISTRY_TOKEN or the user and password in the URL", err)
}

// ByID returns a cache of what compile makes of the registry's schemas.
func ByID[V any](s *Sources, compile func(*Registered) (V, error)) (*Cache[uint32, V], error) {
	r, err := s.Registry()
	return NewCache(func(id uint32) (v V, err error) {
		found, err := r.byID(id)
		if err != nil {
			return v, err
		}
		return compile(found)
	}), err
}

func (r *Registry) byID(id uint32) (*Registered, error) {
	what := fmt.Sprintf("schema id %d", id)
	found, err := call(r, what, func(ctx context.Context, server *sr.Client) (sr.Schema, error) {
		return server.SchemaByID(ctx, int(id))
	})
	if err != nil {
		return nil, err
	}
	return r.complete(what, id, found)
}

// Latest fetches the newest schema of a subject.
func (r *Registry) Latest(subject string) (*Registered, error) {
	what := fmt.Sprintf("subject %q", subject)
	found, err := call(r, what, func(ctx context.Context, server *sr.Client) (sr.SubjectSchema, error) {
		return server.SchemaByVersion(ctx, subject, -1)
	})
	if errors.Is(err, errNotFound) {
		return nil, fmt.Errorf("%s %w", what, ErrNoSubject)
	} else if err != nil {
		return nil, err
	}
	return r.complete(what, uint32(found.ID), found.Schema)
}

func (r *Registry) complete(what string, id uint32, s sr.Schema) (*Registered, error) {
	if s.Schema == "" && s.Type == Avro {
		return nil, stream.Failed.Errorf("%s: %s: the reply holds no schema; check the URL", r.name, what)
	}
	whole := &Registered{ID: id, Type: s.Type, Text: s.Schema}
	if s.Type == JSON { // bodies are not checked against it
		return whole, nil
	}
	if err := r.follow(whole, s.References, new([]string)); err != nil {
		return nil, fmt.Errorf("a reference of %s: %w", what, err)
	}
	return whole, nil
}

func (r *Registry) follow(whole *Registered, references []sr.SchemaReference, seen *[]string) error {
	for _, reference := range references {
		if slices.Contains(*seen, reference.Name) {
			continue
		}
		*seen = append(*seen, reference.Name)
		if len(*seen) > maxReferences {
			return fmt.Errorf("there are more than %d", maxReferences)
		}
		what := fmt.Sprintf("version %d of subject %q", reference.Version, reference.Subject)
		found, err := call(r, what, func(ctx context.Context, server *sr.Client) (sr.SubjectSchema, error) {
			// Old messages outlive the soft deletion of their schemas.
			return server.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		})
		if err != nil {
			return err
		}
		if err := r.follow(whole, found.References, seen); err != nil {
			return err
		}
		whole.Imports = append(whole.Imports, Import{reference.Name, found.Schema.Schema})
	}
	return nil
}

// Register adds a schema to a subject, unless it is there, and returns its id. Every error stops the run.
func (r *Registry) Register(subject string, s sr.Schema) (uint32, error) {
	found, err := r.register(subject, s)
	return uint32(found.ID), err
}

// register looks first, so that a login that may only read can use what is there.
func (r *Registry) register(subject string, s sr.Schema) (sr.SubjectSchema, error) {
	found, err := r.lookUp(subject, s)
	if !errors.Is(err, errNotFound) {
		return found, err
	}
	if r.ReadOnly {
		return found, stream.Failed.Errorf("%w, and --no-register forbids adding it", err)
	}
	found.ID, err = call(r, fmt.Sprintf("registering a schema under subject %q", subject), func(ctx context.Context, server *sr.Client) (int, error) {
		return server.RegisterSchema(ctx, subject, s, -1, -1)
	})
	return found, stream.Failed.Wrap(err)
}

func (r *Registry) lookUp(subject string, s sr.Schema) (sr.SubjectSchema, error) {
	return call(r, fmt.Sprintf("this schema of subject %q", subject), func(ctx context.Context, server *sr.Client) (sr.SubjectSchema, error) {
		return server.LookupSchema(ctx, subject, s)
	})
}
