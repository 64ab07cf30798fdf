// Package mcsink is kmc-sink: it turns rows into a MaxCompute table's records,
// keeps the table in step with them, and uploads them for the commit loop.
//
// Workers encode rows side by side against an unchanging plan (encoder.go),
// the usual ones by a shortcut (walk.go).
// The sink takes their batches in order, changes the table and the plan when a
// row needs that (target.go), and gathers records by partition into blocks
// (uploader.go), which stay in a spool until they are committed.
package mcsink

import (
	"errors"
	"strings"
	"sync"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/cli/schemaflags"
	"kpipe/internal/delivery"
	mc "kpipe/internal/maxcompute"
	"kpipe/internal/schema"
	"kpipe/internal/stream"
)

// Program is kmc-sink.
func Program() app.Program {
	return app.Program{
		Name:    "kmc-sink",
		Summary: "load NDJSON rows into a MaxCompute table",
		Description: `Columns match by name, ignoring case: __key__ goes to key, and tag.desc to tag_desc. An existing
table's types win. A field with no column, or a value that does not fit, makes a dirty record.
With a Protobuf schema the table is created, and grows, to follow the message.

Credentials come from ALIBABA_CLOUD_ACCESS_KEY_ID, ALIBABA_CLOUD_ACCESS_KEY_SECRET and, for STS,
ALIBABA_CLOUD_SECURITY_TOKEN. Each partition is committed by itself: a commit over several
partitions is not one atomic step.`,
		Examples: `# Load a file into a new table, with inferred types
kmc-sink --table orders --create < orders.ndjson

# Replace one day, and only if the whole day was read
kcat-read -t orders --since 2019-04-16 --until 2019-04-17 --marks |
  kmc-sink --table orders --partition ds=20190416 --overwrite

# Follow a Protobuf topic exactly once, into a table partitioned by day
kcat-read -t bookings --follow --checkpoint bookings.json |
  kmc-sink --table bookings --proto shop.proto --message shop.Booking \
    --partition-by event_time --metadata message_offset=long --checkpoint bookings.json`,
		Flags: flags(),
		Stage: true,
		Run:   run,
	}
}

func run(env *app.Env) error {
	cfg, err := parseConfig(env.Flags.Context, env.Flags.Typed)
	if err != nil {
		return err
	}
	s, err := newSink(env, cfg)
	if err != nil {
		return err
	}
	// Find a wrong table at once, rather than at the first row. Under a checkpoint
	// the opening mark is due at once, and the reader is waiting for it to be taken.
	if cfg.delivery.Path == "" && !cfg.delivery.PassMarks {
		if err := s.open(env.Context); err != nil {
			return err
		}
	}
	stopTimer := s.startTimer(env.Context)
	err = delivery.Run(env, cfg.delivery, s.stage(), s)
	stopTimer()
	if s.ignored > 0 {
		env.Stats.Counter("ignored_fields").Store(s.ignored)
		env.Warnf("--ignore-unknown left out %d values that have no column", s.ignored)
	}
	if len(cfg.partitionBy) > 0 && s.keyless > 0 && s.keyless == env.Stats.Written.Load() {
		env.Warnf("no row had a value for --partition-by %s, so all went to %s", strings.Join(cfg.partitionBy, ","), mc.NullPartition)
	}
	if err == nil && s.table == nil {
		env.Warnf("table %s was not created: there were no rows to infer its columns from", cfg.name)
	}
	return err
}

func newSink(env *app.Env, cfg *config) (*sink, error) {
	service := cfg.service
	n := &notices{env: env}
	service.Retrying, service.Waiting, service.Stopping = n.retrying, n.waiting, env.Stopping
	client, err := mc.NewClient(service)
	if err != nil {
		return nil, stream.Usage.Wrap(err)
	}
	sources := schema.NewSources(env, schemaflags.Read(env.Flags))
	if err := env.Flags.Err(); err != nil {
		return nil, err
	}
	if cfg.protobuf != nil {
		if cfg.protobuf.messages, err = sources.Messages(schema.Value); err != nil {
			return nil, err
		}
		if !sources.HasProtos() {
			cfg.protobuf.only = sources.MessageName(schema.Value)
		}
	}
	return &sink{
		target:   &target{config: cfg, env: env, client: client, lookedUp: map[string]time.Time{}},
		uploader: newUploader(cfg.upload, client, env.Stats.Counter("blocks")),
	}, nil
}

// notices tells the user why a load stands still, but not of every hiccup.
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
