package job

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"

	"kpipe/internal/app"
	"kpipe/internal/checkpoint"
	"kpipe/internal/stream"
)

// confirm leaves a stream that ends early to the stage that cut it, which says why.
func confirm(env *app.Env) (err error) {
	c := checkpoint.Committer{Destination: upstream{}, Options: checkpoint.Options{Path: env.Flags.String("checkpoint")}}
	if c.Options.Path == "" {
		return stream.Usage.Errorf("confirm needs --checkpoint FILE")
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	marks := json.NewDecoder(os.Stdin)
	for run := ""; err == nil; {
		var mark stream.Mark
		switch err = marks.Decode(&mark); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil || mark.Run == "" || run != "" && mark.Run != run:
			return stream.Incomplete.Errorf("expected only the marks of one run, from a sink with --pass-marks; psql needs -q")
		case run != "":
			err = c.Skip(&mark)
		case mark.Source == nil:
			return stream.Usage.Errorf("kcat-read needs the same --checkpoint, rather than --marks")
		default:
			run, err = mark.Run, c.Open(env.Context, &mark)
		}
	}
	return err
}

// upstream is a destination that an earlier stage commits to, so nothing is ever pending.
type upstream struct{}

func (upstream) Name() string                                                  { return "kjob confirm" }
func (upstream) Settle(context.Context, string, checkpoint.Wave) (bool, error) { return false, nil }
func (upstream) Open(context.Context, checkpoint.Session) error                { return nil }
func (upstream) Stage(context.Context, int64) (checkpoint.Receipt, error)      { return nil, nil }
func (upstream) Commit(context.Context) error                                  { return nil }
func (upstream) Abort(context.Context) error                                   { return nil }
