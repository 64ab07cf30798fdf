// Package kwrite is the command line of kwrite.
package kwrite

import (
	"kpipe/internal/app"
	kafkasink "kpipe/internal/sink/kafka"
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

func run(env *app.Env, f *app.Flags) error {
	o := readOptions(f)
	switch {
	case f.Err() != nil:
		return f.Err()
	case f.Bool("check"):
		return kafkasink.Check(env, o)
	}
	return kafkasink.Run(env, o)
}
