package kmcsink

import (
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"kpipe/internal/app"
	"kpipe/internal/cli/deliveryflags"
	"kpipe/internal/cli/schemaflags"
	mc "kpipe/internal/maxcompute"
	"kpipe/internal/table"
)

func flags() []cli.Flag {
	const (
		service    = "MaxCompute"
		columns    = "Columns"
		values     = "Values"
		partitions = "Partitions"
		protobuf   = "Protobuf columns"
		uploads    = "Uploads"
		committing = "Delivery"
	)
	return slices.Concat([]cli.Flag{
		&cli.StringFlag{Category: service, Name: "table", Usage: "load into `TABLE`, which may be PROJECT.TABLE or PROJECT.SCHEMA.TABLE"},
		&cli.StringFlag{Category: service, Name: "project", EnvVars: []string{"KPIPE_MC_PROJECT"}, Usage: "the table's `PROJECT`"},
		&cli.StringFlag{Category: service, Name: "schema", Usage: "the table's `SCHEMA`, in a project with three-tier names"},
		&cli.StringFlag{Category: service, Name: "endpoint", EnvVars: []string{"KPIPE_MC_ENDPOINT"},
			Usage: "`URL` of the API, such as https://service.REGION.maxcompute.aliyun.com/api"},
		&cli.StringFlag{Category: service, Name: "tunnel-endpoint", EnvVars: []string{"KPIPE_MC_TUNNEL_ENDPOINT"},
			Usage: "`URL` of the tunnel, in place of the one that the API names"},
		&cli.StringFlag{Category: service, Name: "region", EnvVars: []string{"KPIPE_MC_REGION"}, Usage: "sign with signature V4 for `REGION`, rather than try V2 first"},
		&cli.StringFlag{Category: service, Name: "quota", Usage: "upload under the tunnel quota `NAME`"},
		&cli.StringSliceFlag{Category: service, Name: "hint", Usage: "run DDL with the SQL setting `KEY=VALUE` (repeatable)"},

		&cli.BoolFlag{Category: columns, Name: "create", Usage: "create the table if it is missing; with no --column, infer the types and show the DDL"},
		&cli.StringSliceFlag{Category: columns, Name: "column", Usage: "declare a new table's column as `NAME:TYPE`, such as price:decimal(10,2); a unit or pattern, as in at:timestamp(seconds), holds for an existing table too (repeatable)"},
		&cli.IntFlag{Category: columns, Name: "lifecycle", DefaultText: "none", Usage: "give a new table a lifecycle of `DAYS`"},
		&cli.StringSliceFlag{Category: columns, Name: "property", Usage: "give a new table the property `KEY=VALUE` (repeatable)"},
		&cli.BoolFlag{Category: columns, Name: "evolve", Usage: "add a column or a nested field for each new JSON field"},
		&cli.BoolFlag{Category: columns, Name: "ignore-unknown", Usage: "leave out and count fields that have no column, rather than reject their rows"},
		&cli.BoolFlag{Category: columns, Name: "by-position", Usage: "match a row's columns to the table's by their order, not by name"},
		&cli.IntFlag{Category: columns, Name: "max-depth", Value: 15, Usage: "nest new columns at most `N` levels deep"},
		&cli.StringSliceFlag{Category: columns, Name: "metadata",
			Usage: "add Kafka metadata columns, as `NAME=TYPE,...`: message_topic, message_partition, message_offset, message_timestamp, load_time, or an attribute such as __key__"},
		&cli.StringFlag{Category: columns, Name: "metadata-namespace", Usage: "keep the metadata in one STRUCT column `NAME`"},
		&cli.BoolFlag{Category: columns, Name: "dry-run", Usage: "print the DDL and check the rows, but change nothing"},

		app.ZoneFlag(values, "UTC"),
		&cli.StringFlag{Category: values, Name: "timestamp-type", Value: "timestamp_ntz", Usage: "`TYPE` of new timestamp columns: timestamp_ntz or timestamp"},
		&cli.StringFlag{Category: values, Name: "time-precision", Value: "nanos", Usage: "cut times to `UNIT`: nanos, micros, millis, seconds, minutes, hours or days"},
		&cli.StringFlag{Category: values, Name: "min-time", Usage: "reject rows that hold a time before `TIME`"},
		&cli.StringFlag{Category: values, Name: "max-time", Usage: "reject rows that hold a time after `TIME`"},
		&cli.StringFlag{Category: values, Name: "rounding", Value: "unnecessary",
			Usage: "`MODE` for digits that a DECIMAL cannot keep: unnecessary (reject the row), up, down, ceiling, floor, half_up, half_down or half_even; with any but the first, FLOAT and DOUBLE take the nearest value"},
		&cli.BoolFlag{Category: values, Name: "empty-as-null", Usage: "store an empty string as NULL"},
		&cli.StringFlag{Category: values, Name: "max-cell-size", Value: "8M", Usage: "reject rows with a value above `SIZE`, the project's limit"},

		&cli.StringSliceFlag{Category: partitions, Name: "partition",
			Usage: "write to the partition `COLUMN=VALUE,...`; beside --partition-by, repeat it to list the only partitions that rows may choose"},
		&cli.StringSliceFlag{Category: partitions, Name: "partition-by", Usage: "let each row's `FIELD` choose its partition: text, an integer or a time (repeatable)"},
		&cli.StringFlag{Category: partitions, Name: "partition-column", DefaultText: "the field's, or " + table.DefaultTimeKey + " for a time", Usage: "`NAME` of the partition column that --partition-by fills"},
		&cli.StringFlag{Category: partitions, Name: "partition-unit", DefaultText: "day", Usage: "cut the time of --partition-by to `UNIT`: year, month, day or hour"},
		&cli.DurationFlag{Category: partitions, Name: "max-past", DefaultText: "none", Usage: "reject rows whose partition time is more than `DURATION` ago"},
		&cli.DurationFlag{Category: partitions, Name: "max-future", DefaultText: "none", Usage: "reject rows whose partition time is more than `DURATION` ahead"},

		&cli.StringFlag{Category: protobuf, Name: "message-from", Value: "value", Usage: "`PART` of each record that holds the message: value or key"},
		&cli.DurationFlag{Category: protobuf, Name: "refresh-interval", Value: 15 * time.Minute,
			Usage: "read the descriptors again after `DURATION`; with 0, only when a message has unknown fields"},
		&cli.StringFlag{Category: protobuf, Name: "integer-type", Value: "int", Usage: "`TYPE` of new columns for 32-bit integers: int or bigint"},
		&cli.StringFlag{Category: protobuf, Name: "float-type", Value: "float", Usage: "`TYPE` of new columns for floats: float, double or decimal(P,S)"},
		&cli.StringFlag{Category: protobuf, Name: "double-type", Value: "double", Usage: "`TYPE` of new columns for doubles: double or decimal(P,S)"},

		&cli.StringFlag{Category: uploads, Name: "compression", Value: "snappy", Usage: "compress uploads with `CODEC`: snappy, zstd, deflate or none"},
		&cli.IntFlag{Category: uploads, Name: "uploads", Value: 4, Usage: "send up to `N` blocks at once"},
		&cli.StringFlag{Category: uploads, Name: "block-size", Value: "64M", Usage: "send a partition's rows in blocks of `SIZE`, before compression"},
		&cli.StringFlag{Category: uploads, Name: "spool-limit", Value: "2G", Usage: "keep up to `SIZE` of compressed, uncommitted rows in a temporary file"},
		&cli.StringFlag{Category: uploads, Name: "limits", Value: mc.DefaultLimits, Usage: "keep to these `RATES` for the table, or to none"},
		&cli.IntFlag{Category: uploads, Name: "retries", Value: 10, Usage: "send a failed request up to `N` more times, and a throttled one four times as often"},
		&cli.DurationFlag{Category: uploads, Name: "retry-backoff", Value: 200 * time.Millisecond, Usage: "pause for `DURATION` before the first retry; it doubles, up to 30s"},
		&cli.DurationFlag{Category: uploads, Name: "request-timeout", Value: 2 * time.Minute, Usage: "give a request up after `DURATION` without progress"},

		&cli.BoolFlag{Category: committing, Name: "overwrite", Usage: "replace the partitions that --partition names, or a table that has none; implies --atomic"},
		&cli.BoolFlag{Category: committing, Name: "allow-empty", Usage: "let --overwrite replace a partition with no rows"},
		&cli.DurationFlag{Category: committing, Name: "commit-interval", Value: time.Minute,
			Usage: "commit an appending load every `DURATION`; in a marked stream, at the next mark after that"},
	}, deliveryflags.Flags(), schemaflags.Proto(), schemaflags.Registry())
}
