// Package kafkasink is kwrite: it turns rows into Kafka messages on all cores, and sends them in order.
package kafkasink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/cli/kafkaflags"
	"kpipe/internal/delivery"
	"kpipe/internal/kafka/config"
	"kpipe/internal/kafka/connect"
)

// Program returns kwrite.
func Program() app.Program {
	return app.Program{
		Name:    "kwrite",
		Summary: "write NDJSON to Kafka",
		Description: `A record from kcat-read keeps its key, headers, timestamp and value, byte for byte.
In any other row, __key__, __headers__, __timestamp__ and __value__ set those parts,
and the other columns make a JSON value. --mode builds the value in another format.

A COL is an index from 0 or any source that kproj takes. Keys land where Java's
producer puts them. Exit status 0 means that the brokers acknowledged every record.`,
		Examples: `# Copy a topic to another cluster, exactly once however often this is killed and rerun
kcat-read -t orders --checkpoint copy.ckpt | kwrite -b other:9092 -t orders --checkpoint copy.ckpt

# Load a file, all of it or nothing, keyed by a column
kwrite -t users --key id --atomic < users.ndjson

# Make a message of each line of text
kwrite -t logs --create-topic 3 --input lines < app.log

# Write delimited text, as DataWorks does
kcat-read -t orders | kproj id price | kwrite -t flat --mode text --delimiter '#' --key 0`,
		Flags: flags(),
		Stage: true,
		Run:   run,
	}
}

func run(env *app.Env) error {
	o, err := parseOptions(env.Flags.Context)
	if err != nil {
		return err
	}
	connection := kafkaflags.Read(env.Flags, kafkaflags.AsProperty(env.Flags, "acks", "acks"), kafkaflags.AsProperty(env.Flags, "compression", "compression.type"))
	if err := env.Flags.Err(); err != nil {
		return err
	}
	if env.Flags.Bool("check") {
		return connect.CheckWrite(env, connection, o.needs())
	}
	p := &plan{options: o}
	if p.encoders, err = openEncoders(env, o); err != nil {
		return err
	}
	cluster, err := connect.Open(env, connection, config.Producer)
	if err != nil {
		return err
	}
	defer cluster.Close()
	s := &sink{
		env: env, plan: p, admin: cluster, grace: &grace{stopping: env.Stopping}, noTransactions: whyNoTransactions(cluster),
		records: app.NewLimit(o.rate), bytes: app.NewLimit(o.byteRate), fromFile: env.StdinIsFile(),
	}
	if err := refuseTransactions(o.delivery, s.noTransactions); err != nil {
		return err
	}
	if err := p.lookUp(env, cluster, s.grace); err != nil {
		return err
	}
	s.producer = &producer{cluster: cluster, topics: p.topics, grace: s.grace, options: p.producerOptions()}
	if o.delivery.Path != "" {
		if err := s.identify(); err != nil {
			return err
		}
	}
	if o.mode.changes() && !o.changes.splitUpdates {
		s.pairs = &pairs{encoder: o.changes.encoder}
	}
	limitHeap(cluster.Settings, p.maxBatchBytes)
	return s.run(metadataAge(cluster.Settings))
}

// identify finds the destination's name for a checkpoint.
func (s *sink) identify() error {
	ctx, done := s.grace.limit(s.env.Context, nil)
	defer done()
	id, err := s.admin.ClusterID(ctx)
	s.name = fmt.Sprintf("Kafka cluster %s topic %s (id %s)", id, s.home.Name, s.home.ID)
	return err
}

func whyNoTransactions(c *connect.Cluster) error {
	switch {
	case !c.Features.Transactions:
		return errors.New("a transaction needs Kafka 0.11 or later")
	case c.Settings.Acks != -1:
		return fmt.Errorf("a transaction needs --acks all, not %d", c.Settings.Acks)
	case !c.Settings.Idempotent:
		return errors.New("a transaction needs enable.idempotence=true")
	}
	return nil
}

func (s *sink) run(metadataAge time.Duration) error {
	ctx, cancel := context.WithCancelCause(s.env.Context)
	defer cancel(nil)
	s.env.Context = ctx
	background, stopBackground := context.WithCancel(ctx)
	defer stopBackground()
	go func() { cancelOn(s.tend(background), cancel) }()
	go func() { cancelOn(s.topics.watch(background, metadataAge), cancel) }()
	err := delivery.Run(s.env, s.delivery, s.stage(), s)

	s.mu.Lock() // for good: nothing more may be sent
	if err == nil {
		err = s.confirm(context.WithoutCancel(ctx))
	}
	s.producer.close()
	s.losses.report(s.env)
	for _, column := range s.sightings {
		if s.sent > 0 && !column.Seen() {
			s.env.Warnf("--%s: no row had a column %s", column.flag, column.name)
		}
	}
	return err
}

func cancelOn(err error, cancel context.CancelCauseFunc) {
	if err != nil {
		cancel(err)
	}
}
