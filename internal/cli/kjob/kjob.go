// Package kjob is the command line of kjob.
package kjob

import (
	"github.com/urfave/cli/v2"

	"kpipe/internal/app"
	"kpipe/internal/cli/deliveryflags"
	"kpipe/internal/job"
	"kpipe/internal/job/generate"
	"kpipe/internal/stream"
)

// Program describes kjob.
func Program() app.Program {
	return app.Program{
		Name:    "kjob",
		Summary: "print or run a DataWorks, SeaTunnel, CDAP or Firehose job as a pipeline",
		Description: "Each setting in the file is honoured, noted on stderr as having no effect, or refused with its line.\n" +
			"Secrets reach the stages through the environment, never through arguments or printed text.",
		Examples: `# See the pipeline that a job amounts to
kjob print orders.conf

# Try its source against another cluster
kjob run orders.conf -b localhost:9092 --source-only -n 10

# An hourly DataWorks node
kjob run sync.json --scheduled-at '2019-04-16 01:00:00' \
  --var 'begin=$[yyyymmddhh24-1/24]0000' --var 'end=$[yyyymmddhh24]0000'`,
		Commands: []app.Program{
			{
				Name: "print", Summary: "write the job as a pipeline for bash", Args: "FILE", Flags: jobFlags(), Run: withJob(job.Print),
				Description: "The text holds no secret: it fetches each from the job file with kjob secret when it runs.",
				Examples:    "# Keep a script to edit\nkjob print orders.conf > orders.sh",
			},
			{
				Name: "run", Summary: "run the job", Args: "FILE", Flags: jobFlags(), OwnSignals: true, Run: withJob(job.Run),
				Description: "It starts the stages without a shell, passes signals on, and exits with the status of the stage\n" +
					"whose failure came first. Programs are looked for beside kjob, then on PATH.",
				Examples: "# Load what is new, exactly once\nkjob run bookings.env --once --checkpoint bookings.ckpt",
			},
			{
				Name: "secret", Summary: "hand one of a job's secrets to a printed pipeline", Args: "FILE NAME",
				Flags: []cli.Flag{systemFlag()}, Run: printSecret,
				Description: "It refuses to write to a terminal.",
				Examples:    "# As kjob print writes it\npg_password=$(kjob secret orders.conf pg_password)",
			},
			{
				Name: "confirm", Summary: "keep a checkpoint for a sink that cannot", Run: confirm,
				Description: "It reads the marks that a sink with --pass-marks has committed, and saves their offsets as done.\n" +
					"A crash between a commit and its mark repeats that wave, so delivery is at least once.",
				Examples: "# Move a group only past what PostgreSQL has stored\n" +
					"kcat-read -t cdc -g shop --checkpoint c | kproj --output sql --into t --pass-marks | psql -X -q | kjob confirm --checkpoint c",
				Flags: []cli.Flag{&cli.StringFlag{Name: "checkpoint", TakesFile: true, Usage: "keep progress in `FILE`, which kcat-read must be given too"}},
			},
			{
				Name: "tally", Summary: "fail if several stages together skipped too many dirty records", Run: tally,
				Examples: "# After a pipeline whose stages wrote these with --stats\nkjob tally --stats 1.json --stats 2.json --max-errors 10",
				Flags: []cli.Flag{
					&cli.StringSliceFlag{Name: "stats", TakesFile: true, Usage: "count the dirty records in a stage's summary `FILE` (repeatable)"},
					&cli.Uint64Flag{Name: "max-errors", Usage: "allow `N` in all"},
				},
			},
			{
				Name: "generate", Summary: "write the rows of a DataWorks stream reader", Args: "COLUMN...", Run: generateRows,
				Description: "A column is TYPE=VALUE, or TYPE~LOW,HIGH for random values: a range of numbers for long and double,\n" +
					"of epoch milliseconds for date and of lengths for string and bytes, or the odds false:true for bool.\n" +
					"The columns are named c0, c1 and so on.",
				Examples: "# Test data\nkjob generate --rows 1000 long~1,99 string~5,10 string=fixed",
				Flags: []cli.Flag{
					&cli.Uint64Flag{Name: "rows", Value: 1, Usage: "write `N` rows"},
					&cli.Uint64Flag{Name: "seed", Usage: "draw the random values from the seed `N`"},
				},
			},
		},
	}
}

// withJob returns a command that takes one job file.
func withJob(do func(*app.Env, job.Options) error) func(*app.Env, *app.Flags) error {
	return func(env *app.Env, f *app.Flags) error {
		f.Refuse(f.NArg() != 1, "%s takes one job file", f.Command.Name)
		o := readOptions(f)
		if err := f.Err(); err != nil {
			return err
		}
		return do(env, o)
	}
}

func printSecret(env *app.Env, f *app.Flags) error {
	f.Refuse(app.IsTerminal(env.Host.Stdout), "secret is for printed pipelines, and does not write to a terminal")
	f.Refuse(f.NArg() != 2, "secret takes a job file and a secret's name")
	o := readOptions(f)
	if err := f.Err(); err != nil {
		return err
	}
	return job.PrintSecret(env, o, f.Args().Get(1))
}

func confirm(env *app.Env, f *app.Flags) error {
	store := deliveryflags.Store(f, "checkpoint")
	if store == nil {
		return stream.Usage.Errorf("confirm needs --checkpoint FILE")
	}
	return job.Confirm(env, store)
}

func tally(env *app.Env, f *app.Flags) error {
	if !f.IsSet("stats") {
		return stream.Usage.Errorf("tally needs --stats FILE")
	}
	return job.Tally(env, f.StringSlice("stats"), f.Uint64("max-errors"))
}

func generateRows(env *app.Env, f *app.Flags) error {
	var columns []generate.Column
	for _, spec := range f.Args().Slice() {
		c, err := generate.ParseColumn(spec)
		if err != nil {
			return stream.Usage.Errorf("%.80q: %w", spec, err)
		}
		columns = append(columns, c)
	}
	if len(columns) == 0 {
		return stream.Usage.Errorf("generate needs a column, such as long~1,99")
	}
	return generate.Write(env.Stopping, env.Stdout, columns, int64(f.Uint64("rows")), f.Uint64("seed"))
}
