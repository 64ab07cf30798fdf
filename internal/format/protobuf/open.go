package protobuf

import (
	"sync"
	"sync/atomic"
	"time"

	"kpipe/internal/schema"
	"kpipe/internal/stream"
)

// refreshPause keeps a stream of unknown fields from becoming a stream of requests.
const refreshPause = 5 * time.Second

// A Decoder decodes bare messages of the type that the flags give. It is safe for concurrent use.
type Decoder struct {
	plan    atomic.Pointer[Message]
	unknown atomic.Int64

	stencil   *schema.Messages // nil for files, which are read once
	mu        sync.Mutex
	refreshed time.Time
}

// Open compiles the message type that the flags give for a part.
func Open(sources *schema.Sources, part schema.Part) (*Decoder, error) {
	if !sources.HasProtos() {
		return nil, stream.Usage.Errorf("the format protobuf needs --proto, --descriptor-set or --stencil-url; messages that start with a schema id have the format registry")
	}
	messages, err := sources.Messages(part)
	if err != nil {
		return nil, err
	}
	d := new(Decoder)
	if d.plan.Store(Plans{}.Compile(messages.Descriptor())); sources.HasStencil() {
		d.stencil = messages
	}
	return d, nil
}

// AppendJSON appends a message as one JSON value.
func (d *Decoder) AppendJSON(dst, message []byte) ([]byte, error) {
	if len(message) > 0 && message[0] == 0 {
		return dst, schema.ErrFramed
	}
	plan := d.plan.Load()
	out, unknown, err := plan.Decode(dst, message)
	if unknown && d.stencil != nil {
		if err := d.refresh(); err != nil {
			return dst, err
		}
		if newer := d.plan.Load(); newer != plan {
			out, unknown, err = newer.Decode(dst, message)
		}
	}
	if unknown && err == nil {
		d.unknown.Add(1)
	}
	return out, err
}

func (d *Decoder) refresh() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.refreshed) < refreshPause {
		return nil
	}
	changed, err := d.stencil.Refresh()
	if err != nil {
		return err
	}
	if d.refreshed = time.Now(); changed {
		d.plan.Store(Plans{}.Compile(d.stencil.Descriptor()))
	}
	return nil
}

// Unknown counts the messages that had fields which their type lacks.
func (d *Decoder) Unknown() int64 { return d.unknown.Load() }
