package kcatread

import (
	"time"

	"github.com/urfave/cli/v2"

	"kpipe/internal/app"
	kafkasource "kpipe/internal/source/kafka"
)

func flags() []cli.Flag {
	const what, stop, group, pace, spread, delivery = "What to read", "Following and stopping", "Groups", "Limits", "Spreading a backfill", "Delivery"
	return []cli.Flag{
		&cli.StringSliceFlag{Category: what, Name: "topic", Aliases: []string{"t"}, Usage: "`TOPICS` to read, with commas between them"},
		&cli.StringFlag{Category: what, Name: "pattern", Usage: "read the topics whose whole name matches `REGEX`, but no internal ones"},
		&cli.StringSliceFlag{Category: what, Name: "partition", Aliases: []string{"p"}, Usage: "read only these `PARTITIONS`, such as 0,2,4-7"},
		&cli.StringSliceFlag{Category: what, Name: "from", Usage: "start at `POSITION`: beginning, end, committed, an offset, -N for the last N, " +
			"@MILLISECONDS, or a list such as end,0=120,orders:1=beginning"},
		&cli.StringSliceFlag{Category: what, Name: "to", Usage: "stop before `POSITION`, written as for --from"},
		&cli.StringFlag{Category: what, Name: "since", Usage: "start at the first record stamped at or after `TIME`: 20190416000000, RFC 3339, " +
			"\"2019-04-16 00:00:00\", a date, epoch milliseconds, or 2h for two hours ago"},
		&cli.StringFlag{Category: what, Name: "until", Usage: "stop before the first record stamped at or after `TIME`"},
		app.ZoneFlag(what, "the local one"),
		&cli.BoolFlag{Category: what, Name: "exact-time", Usage: "select each record by its own timestamp, scanning on to the end of the log"},
		&cli.DurationFlag{Category: what, Name: "lateness", Usage: "with --exact-time, scan only until a record is stamped `DURATION` after --until", DefaultText: "no limit"},
		&cli.BoolFlag{Category: what, Name: "check", Usage: "read nothing; test connection, TLS, login and the rights on topics and group, and print each result"},

		&cli.BoolFlag{Category: stop, Name: "follow", Aliases: []string{"f"}, Usage: "keep reading until a signal"},
		&cli.DurationFlag{Category: stop, Name: "discover", Value: kafkasource.DefaultDiscover, Usage: "while following, look for new topics and partitions every `DURATION`; 0 never does"},
		&cli.StringFlag{Category: stop, Name: "stop-message", Usage: "keep reading until a value equals `TEXT`, which is not written"},
		&cli.DurationFlag{Category: stop, Name: "idle-timeout", Usage: "keep reading until nothing has come for `DURATION`", DefaultText: "none"},
		&cli.Int64Flag{Category: stop, Name: "max-records", Aliases: []string{"n"}, Usage: "stop after `N` records", DefaultText: "no limit"},
		&cli.Int64Flag{Category: stop, Name: "expect", Usage: "wait for `N` records, or exit 4; with --idle-timeout, one more in that time is exit 4 too", DefaultText: "none"},
		&cli.DurationFlag{Category: stop, Name: "timeout", Value: time.Minute, Usage: "wait at most `DURATION` for --expect"},
		&cli.DurationFlag{Category: stop, Name: "stall-timeout", Value: time.Minute, Usage: "fail a read that has an end, or an --idle-timeout, and gets nowhere for `DURATION`"},

		&cli.StringFlag{Category: group, Name: "group", Aliases: []string{"g"}, Usage: "start at and commit the offsets of `GROUP`; with --follow, share the partitions with its members"},
		&cli.StringFlag{Category: group, Name: "reset", Usage: "with no committed offset, or one that is gone, `WHERE` to go: beginning, end or fail",
			DefaultText: "beginning with none, fail if it is gone"},
		&cli.BoolFlag{Category: group, Name: "move-group", Usage: "allow an explicit start to replace the group's offsets"},

		&cli.Float64Flag{Category: pace, Name: "rate", Usage: "at most `N` records a second", DefaultText: "no limit"},
		&cli.Float64Flag{Category: pace, Name: "partition-rate", Usage: "at most `N` records a second from each partition", DefaultText: "no limit"},
		&cli.StringFlag{Category: pace, Name: "byte-rate", Usage: "at most `SIZE` of keys and values a second, such as 12M"},

		&cli.BoolFlag{Category: spread, Name: "plan", Usage: "print the resolved ranges as NDJSON instead of reading them"},
		&cli.Int64Flag{Category: spread, Name: "split", Usage: "with --plan, cut ranges to `N` offsets", DefaultText: "uncut"},
		&cli.StringFlag{Category: spread, Name: "ranges", TakesFile: true, Usage: "read exactly the ranges in `FILE`, or on stdin for -"},
		&cli.StringFlag{Category: spread, Name: "shard", Usage: "take share `I/N`, from 0: of the lines of --ranges, else of the partitions"},

		&cli.BoolFlag{Category: delivery, Name: "marks", Usage: "frame the rows with marks, by which a sink commits and detects a cut stream"},
		&cli.StringFlag{Category: delivery, Name: "checkpoint", TakesFile: true, Usage: "go on from `FILE`, which the sink must be given too, unless there is --out-file"},
		&cli.Int64Flag{Category: delivery, Name: "wave-records", Value: 1_000_000, Usage: "end a wave after `N` records; 0 never does"},
		&cli.DurationFlag{Category: delivery, Name: "wave-interval", Value: 10 * time.Second, Usage: "end a wave after `DURATION`; 0 never does"},
		&cli.StringFlag{Category: delivery, Name: "out-file", Aliases: []string{"o"}, TakesFile: true, Usage: "write to `FILE` instead of stdout; with --checkpoint, append to it"},
	}
}

var rules = []app.Rule{
	app.Excludes("topic", "pattern", "choose topics one way"),
	app.Excludes("from", "since", "a read has one start"),
	app.Excludes("to", "until", "a read has one end"),
	app.Excludes("follow", "to until", "following has no end"),
	app.Excludes("max-records", "expect", "--expect stops after its N records too"),
	app.Excludes("ranges", "topic pattern partition from to follow group lateness", "the ranges say what to read"),
	app.Excludes("plan", "follow expect max-records stop-message idle-timeout marks checkpoint out-file", "a plan only lists ranges"),
	app.Excludes("exact-time", "checkpoint group", "records outside the window would count as done"),
	app.Needs("lateness", "exact-time"),
	app.Needs("lateness", "until"),
	app.Needs("exact-time", "since until"),
	app.Needs("timeout", "expect"),
	app.Needs("split", "plan"),
	app.Needs("move-group", "group"),
	app.NotEmpty("pattern since until group ranges shard checkpoint out-file partition from to"),
}
