// Package write is kwrite: it turns rows into Kafka messages on all cores, and sends them in order.
package write

import (
	"context"
	"errors"
	"fmt"

	"kpipe/internal/app"
	"kpipe/internal/checkpoint"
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
	o, err := parseOptions(env.Flags)
	if err != nil {
		return err
	}
	p := &plan{options: o}
	if p.encoders, err = openEncoders(env, o); err != nil {
		return err
	}
	cluster, err := connect.Open(env, config.Producer)
	if err != nil {
		return err
	}
	defer cluster.Close()
	s := &sink{
		env: env, plan: p, admin: cluster, driver: cluster, noTransactions: whyNoTransactions(cluster), timeout: cluster.Settings.TransactionTimeout,
		records: app.NewLimit(o.rate), bytes: app.NewLimit(o.byteRate), fromFile: app.StdinIsFile(),
	}
	if err := refuseTransactions(o.delivery, s.noTransactions); err != nil {
		return err
	}
	if err := p.lookUp(env, cluster); err != nil {
		return err
	}
	if o.delivery.Path != "" {
		id, err := cluster.ClusterID(env.Context)
		if err != nil {
			return err
		}
		s.name = fmt.Sprintf("Kafka cluster %s topic %s (id %s)", id, p.home.Name, p.home.ID)
	}
	if o.mode.changes() && !o.changes.splitUpdates {
		s.pairs = &pairs{encoder: o.changes.encoder}
	}
	limitHeap(cluster.Settings, p.maxBatchBytes)
	return s.run()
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

func (s *sink) run() error {
	ctx, cancel := context.WithCancelCause(s.env.Context)
	defer cancel(nil)
	s.env.Context = ctx
	tending, stopTending := context.WithCancel(ctx)
	defer stopTending()
	go func() {
		if err := s.tend(tending); err != nil {
			cancel(err)
		}
	}()
	err := checkpoint.Run(s.env, s.delivery, s.stage(), s)

	s.mu.Lock() // for good: nothing more may be sent
	if err == nil {
		s.awaitVisible(context.WithoutCancel(ctx))
	}
	if s.producer != nil {
		s.producer.Close()
	}
	s.losses.report(s.env)
	for _, column := range s.sightings {
		if s.sent > 0 && !column.Seen() {
			s.env.Warnf("--%s: no row had a column %s", column.flag, column.name)
		}
	}
	return err
}
