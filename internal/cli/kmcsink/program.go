// Package kmcsink is the command line of kmc-sink.
package kmcsink

import (
	"kpipe/internal/app"
	mcsink "kpipe/internal/sink/maxcompute"
	"kpipe/internal/value"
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

func run(env *app.Env, f *app.Flags) error {
	o := readOptions(f, value.NewTimeSettings(f.Zone(), env.Warnf))
	if err := f.Err(); err != nil {
		return err
	}
	return mcsink.Run(env, o)
}
