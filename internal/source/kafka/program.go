// Package kafkasource is kcat-read: it parses what to read, resolves that against the cluster, and copies
// the records to its output.
package kafkasource

import (
	"slices"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/kafka/config"
	"kpipe/internal/kafka/connect"
)

// Program describes kcat-read.
func Program() app.Program {
	return app.Program{
		Name:    "kcat-read",
		Summary: "read Kafka ranges to NDJSON",
		Description: "With only -t it reads every partition from its beginning to the end it had at the start,\n" +
			"and exits. Starts are inclusive and ends exclusive. Only committed transactions are read.",
		Examples: `# The last ten records of each partition
kcat-read -b localhost:9092 -t orders --from -10

# One day, with marks so that the sink can tell a finished read from a cut one
kcat-read -t orders --since 2019-04-16 --until 2019-04-17 --timezone Asia/Shanghai --marks

# In a test: wait for three records, or exit 4
kcat-read -t events --expect 3 --timeout 30s

# Whatever is new since the last run, exactly once
kcat-read -t orders --checkpoint orders.ckpt -o orders.ndjson`,
		Flags:  slices.Concat(flags(), connect.Flags()),
		Stage:  true,
		Prints: true,
		Run:    run,
	}
}

func run(env *app.Env) error {
	o, err := parseOptions(env.Flags.Context, time.Now())
	if err != nil {
		return err
	}
	if env.Flags.Bool("check") {
		return connect.CheckRead(env, o.topics, o.group)
	}
	if o.rangesFile != "" {
		if err := o.loadRanges(env.Stopping); err != nil {
			return err
		}
	}
	cluster, err := connect.Open(env, config.Consumer)
	if err != nil {
		return err
	}
	defer cluster.Close()
	if err := o.inherit(cluster.Settings); err != nil {
		return err
	}
	res := &resolver{env: env, o: o, admin: cluster}
	if o.plan {
		return res.printPlan(env.Stopping)
	}
	raiseHeapFloor()
	return newReader(res, cluster).run()
}
