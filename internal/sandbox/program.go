package sandbox

import (
	"github.com/urfave/cli/v2"

	"kpipe/internal/app"
	"kpipe/internal/sandbox/broker"
	"kpipe/internal/stream"
)

// Program describes ksandbox.
func Program() app.Program {
	return app.Program{
		Name:    "ksandbox",
		Summary: "run a throwaway Kafka broker, schema registry and MaxCompute stand-in",
		Description: "The services listen on free loopback ports and keep their data in memory.\n" +
			"They are for trials and for tests of your own pipelines.",
		Examples: "# Try the programs in a shell of their own\n" +
			"ksandbox run --topic orders:3 -- bash\n\n" +
			"# There, create a table, load it and look at it\n" +
			"ksandbox sql 'CREATE TABLE orders (id BIGINT)'\n" +
			"echo '{\"id\":1}' | kmc-sink --table orders\n" +
			"ksandbox rows orders",
		Commands: []app.Program{{
			Name:    "run",
			Summary: "run a command with the services, and exit with its status",
			Args:    "-- COMMAND [ARG...]",
			Description: "The command gets KPIPE_* and ALIBABA_CLOUD_* variables that point at the services.\n" +
				"It inherits no others of those names but KPIPE_CLIENT, so they cannot lead it to a real cluster.",
			Examples: "# Test a script against an empty topic and table\n" +
				"ksandbox run --topic orders:3 --sql 'CREATE TABLE orders (id BIGINT)' -- ./test.sh",
			Flags: serviceFlags(), Wraps: true, OwnSignals: true, Run: run,
		}, {
			Name:    "serve",
			Summary: "keep the services up until a signal, and print their variables",
			Description: "The variables are printed as shell commands once the services are ready, and stdout is then closed.\n" +
				"KPIPE_SANDBOX_PID is the process to stop.",
			Examples: "# Point this shell at a sandbox, and end it later\n" +
				"eval \"$(ksandbox serve --topic orders:3 &)\"\n" +
				"kill \"$KPIPE_SANDBOX_PID\"",
			Flags: serviceFlags(), Run: serve,
		}, {
			Name:        "rows",
			Summary:     "print a table of the MaxCompute stand-in as NDJSON",
			Args:        "[SCHEMA.]TABLE",
			Description: "Partition columns come last. The stand-in is the one that KPIPE_MC_ENDPOINT names.",
			Examples:    "# Count the committed rows\nksandbox rows orders | wc -l",
			OwnSignals:  true, Run: rows,
		}, {
			Name:    "sql",
			Summary: "run DDL in the MaxCompute stand-in",
			Args:    "[STATEMENT...]",
			Description: "The stand-in knows CREATE TABLE, DROP TABLE, and ALTER TABLE to add columns and partitions.\n" +
				"Without arguments the statements are read from stdin.",
			Examples:   "# Create a partitioned table\nksandbox sql 'CREATE TABLE orders (id BIGINT) PARTITIONED BY (ds STRING)'",
			OwnSignals: true, Run: sql,
		}},
	}
}

func serviceFlags() []cli.Flag {
	return append(broker.Flags(),
		&cli.StringSliceFlag{Category: "MaxCompute", Name: "sql", Usage: "run the DDL `STATEMENT` in the stand-in first (repeatable)"})
}

func startFromFlags(flags *cli.Context) (*Sandbox, error) {
	options, err := broker.FromFlags(flags)
	if err != nil {
		return nil, stream.Usage.Wrap(err)
	}
	s, err := Start(options)
	if err != nil {
		return nil, stream.Usage.Wrap(err)
	}
	for _, statement := range flags.StringSlice("sql") {
		if err := s.MaxCompute.Exec(statement); err != nil {
			s.Close()
			return nil, stream.Usage.Errorf("--sql: %w", err)
		}
	}
	return s, nil
}
