// Package job is kjob: it turns another system's job file into a pipeline of our programs, and
// prints it or runs it. It knows nothing of Kafka or MaxCompute but the stages' flags.
package job

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"kpipe/internal/app"
	"kpipe/internal/job/generate"
	"kpipe/internal/job/pipeline"
	"kpipe/internal/job/plan"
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
				Name: "print", Summary: "write the job as a pipeline for bash", Args: "FILE", Flags: jobFlags(), Run: printJob,
				Description: "The text holds no secret: it fetches each from the job file with kjob secret when it runs.",
				Examples:    "# Keep a script to edit\nkjob print orders.conf > orders.sh",
			},
			{
				Name: "run", Summary: "run the job", Args: "FILE", Flags: jobFlags(), OwnSignals: true, Run: runJob,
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

// open translates the file that the first argument names.
func open(env *app.Env, arguments int, usage string) (*plan.Job, error) {
	if env.Flags.NArg() != arguments {
		return nil, stream.Usage.Errorf("%s takes %s", env.Flags.Command.Name, usage)
	}
	o, err := parseOptions(env.Flags.Context)
	if err != nil {
		return nil, stream.Usage.Wrap(err)
	}
	file := env.Flags.Args().First()
	text, err := env.Files.ReadConfig(file)
	if err != nil {
		return nil, err
	}
	j, err := translate(file, string(text), env.Flags.String("system"), o)
	return j, stream.Usage.Wrap(err)
}

// build returns the job's pipeline after its notes, or only its refusals if it has any.
func build(env *app.Env) (*pipeline.Pipeline, error) {
	const mostRemarks = 100
	j, err := open(env, 1, "one job file")
	if err != nil {
		return nil, err
	}
	p := j.Finish()
	var notes, refusals []string
	for _, remark := range j.Sheet.Close() {
		if remark.Refusal {
			refusals = append(refusals, j.Sheet.Format(remark))
		} else if !env.Flags.Bool("quiet") {
			notes = append(notes, "note: "+j.Sheet.Format(remark))
		}
	}
	if len(refusals) > 0 {
		notes, err = refusals, app.Exit(stream.Usage)
	}
	for _, text := range notes[:min(len(notes), mostRemarks)] {
		env.Notef("%s", text)
	}
	if len(notes) > mostRemarks {
		env.Notef("and %d more", len(notes)-mostRemarks)
	}
	return p, err
}

func printJob(env *app.Env) error {
	p, err := build(env)
	if err != nil {
		return err
	}
	file, err := filepath.Abs(env.Flags.Args().First())
	if err != nil {
		return err
	}
	if info, err := os.Stat(file); p.HasSecrets() && (err != nil || !info.Mode().IsRegular() || strings.HasPrefix(file, "/dev/fd/") || file == "/dev/stdin") {
		return stream.Usage.Errorf("the printed pipeline fetches its secrets from the job file, which must therefore be a file and not a pipe")
	}
	fetch := []string{"kjob", "secret", file}
	if system := env.Flags.String("system"); system != "" {
		fetch = append(fetch, "--system", system)
	}
	_, err = io.WriteString(env.Stdout, "#!/usr/bin/env bash\n"+p.Script(fetch))
	return err
}

func runJob(env *app.Env) error {
	p, err := build(env)
	if err != nil {
		return err
	}
	status, err := p.Run(env)
	if status != 0 {
		return app.Exit(status)
	}
	return err
}

// printSecret pays no heed to refusals of other settings, which may lack variables that only kjob print was given.
func printSecret(env *app.Env) error {
	if app.IsTerminal(env.Host.Stdout) {
		return stream.Usage.Errorf("secret is for printed pipelines, and does not write to a terminal")
	}
	j, err := open(env, 2, "a job file and a secret's name")
	if err != nil {
		return err
	}
	name := env.Flags.Args().Get(1)
	secret, found := j.Secrets[name]
	switch {
	case !found:
		return stream.Usage.Errorf("%s has no secret %s (it has: %s); if it has changed, print it again",
			j.Sheet.File, name, strings.Join(slices.Sorted(maps.Keys(j.Secrets)), ", "))
	case secret.Problem != "":
		return stream.Usage.Errorf("%s: %s: %s", j.Sheet.File, name, secret.Problem)
	}
	_, err = io.WriteString(env.Stdout, secret.Value)
	return err
}

func generateRows(env *app.Env) error {
	var columns []generate.Column
	for _, spec := range env.Flags.Args().Slice() {
		c, err := generate.ParseColumn(spec)
		if err != nil {
			return stream.Usage.Errorf("%.80q: %w", spec, err)
		}
		columns = append(columns, c)
	}
	if len(columns) == 0 {
		return stream.Usage.Errorf("generate needs a column, such as long~1,99")
	}
	return generate.Write(env.Stopping, env.Stdout, columns, int64(env.Flags.Uint64("rows")), env.Flags.Uint64("seed"))
}
