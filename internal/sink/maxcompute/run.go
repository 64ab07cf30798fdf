// Package mcsink loads rows into a MaxCompute table, as a destination of the commit loop.
//
// Workers encode rows side by side by an unchanging plan (worker.go, package encode). The sink takes
// their batches in order (sink.go), has the table and the plan changed if a row needs that (target.go,
// package table), and hands the records to package upload.
package mcsink

import (
	"errors"
	"strings"
	"sync"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/delivery"
	mc "kpipe/internal/maxcompute"
	"kpipe/internal/schema"
	"kpipe/internal/sink/maxcompute/encode"
	"kpipe/internal/sink/maxcompute/upload"
	"kpipe/internal/stream"
	"kpipe/internal/table"
)

// Options describe one load.
type Options struct {
	Service  mc.Config
	Shape    table.Options
	Encoding encode.Options
	Upload   upload.Options
	Delivery delivery.Options

	Create     bool
	NewTable   mc.TableOptions
	DryRun     bool
	AllowEmpty bool // an overwrite may leave a partition with no rows

	// For Protobuf.
	Schemas         schema.Options
	RefreshInterval time.Duration
}

// Run loads the rows on stdin.
func Run(env *app.Env, o *Options) error {
	s, err := newSink(env, o)
	if err != nil {
		return err
	}
	// Find a wrong table at once, rather than at the first row. Under a checkpoint
	// the opening mark is due at once, and the reader is waiting for it to be taken.
	if o.Delivery.Store == nil && !o.Delivery.PassMarks {
		if err := s.target.open(env.Context); err != nil {
			return err
		}
	}
	stopRefreshing := s.startRefreshing(env.Context)
	err = delivery.Run(env, o.Delivery, newStage(&s.target.plan), s)
	stopRefreshing()
	if s.ignored > 0 {
		env.Stats.Counter("ignored_fields").Store(s.ignored)
		env.Warnf("--ignore-unknown left out %d values that have no column", s.ignored)
	}
	if by := o.Shape.Partitioning.By; len(by) > 0 && s.keyless > 0 && s.keyless == env.Stats.Written.Load() {
		env.Warnf("no row had a value for --partition-by %s, so all went to %s", strings.Join(by, ","), mc.NullPartition)
	}
	if err == nil && s.target.table == nil {
		env.Warnf("table %s was not created: there were no rows to infer its columns from", o.Service.Table)
	}
	return err
}

func newSink(env *app.Env, o *Options) (*sink, error) {
	service, n := o.Service, &notices{env: env}
	service.Retrying, service.Waiting, service.Stopping = n.retrying, n.waiting, env.Stopping
	client, err := mc.NewClient(service)
	if err != nil {
		return nil, stream.Usage.Wrap(err)
	}
	t := &target{Options: o, env: env, client: client, refreshed: map[string]time.Time{}}
	if o.Shape.Protobuf != nil {
		sources := schema.NewSources(env, o.Schemas)
		t.messages = &encode.Messages{From: o.Shape.Protobuf.From}
		if t.messages.Messages, err = sources.Messages(schema.Value); err != nil {
			return nil, err
		}
		if !sources.HasProtos() {
			t.messages.Only = sources.MessageName(schema.Value)
		}
	}
	return &sink{Options: o, env: env, client: client, target: t, uploader: upload.New(o.Upload, client, env.Stats.Counter("blocks"))}, nil
}

// notices tells the user why a load is waiting, at most once a minute.
type notices struct {
	env *app.Env

	mu   sync.Mutex
	last time.Time
}

const (
	noticeablePause = 2 * time.Second
	noticeInterval  = time.Minute
)

func (n *notices) retrying(cause error, pause time.Duration) {
	n.env.Stats.Counter("retries").Add(1)
	n.env.Log.Warn("retrying", "cause", cause, "pause", pause)
	if (pause >= noticeablePause || errors.Is(cause, mc.ErrNoProgress)) && n.due() {
		n.env.Warnf("%v; retrying", cause)
	}
}

func (n *notices) waiting(limit string, pause time.Duration) {
	if n.due() {
		n.env.Notef("waiting %s for the table's limit of %s (see --limits)", pause.Round(100*time.Millisecond), limit)
	}
}

func (n *notices) due() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.last) < noticeInterval {
		return false
	}
	n.last = time.Now()
	return true
}
