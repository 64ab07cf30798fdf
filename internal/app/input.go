package app

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	"github.com/urfave/cli/v2"

	"kpipe/internal/stream"
)

// InputFlag is --input, for the programs that can take plain lines.
func InputFlag() cli.Flag {
	return &cli.StringFlag{Name: "input", Value: "ndjson", Usage: "input `KIND`: ndjson, or lines if each line is a message's value"}
}

// Input is stdin, as batches that have been through a stage and the policy for dirty records.
type Input[O stream.Output] struct {
	env      *Env
	pipeline *stream.Pipeline[O]
	piped    bool
	bytes    atomic.Int64
	err      error
}

// OpenInput starts to read stdin.
func OpenInput[O stream.Output](env *Env, stage stream.Stage[O]) (*Input[O], error) {
	kind := env.Flags.String("input")
	if kind != "" && kind != "ndjson" && kind != "lines" {
		return nil, stream.Usage.Errorf("--input is ndjson or lines, not %q", kind)
	}
	info, err := os.Stdin.Stat()
	if err != nil {
		return nil, err
	}
	in := &Input[O]{env: env, piped: info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0}
	if info.Mode().IsRegular() { // in a pipeline, the first stage draws the bar
		env.Progress(info.Size(), "bytes", func() (int64, string) { return in.bytes.Load(), "" })
	}
	reader := &stream.Reader{Input: os.Stdin, Values: kind == "lines", Interrupted: env.Interrupted}
	in.pipeline = stream.Start(env.Context, reader, stage)
	return in, nil
}

// StdinIsFile reports whether stdin is a regular file, whose end cannot be a dead writer.
func StdinIsFile() bool {
	info, err := os.Stdin.Stat()
	return err == nil && info.Mode().IsRegular()
}

// Next returns the next batch, which is valid until the next call, or io.EOF after the last.
// If wake fires first it returns neither batch nor error. A batch with one dirty record too many
// ends before that record, and the error comes next.
//
// After a signal a pipe is read to its end, since the stage that feeds it is stopping too.
func (in *Input[O]) Next(ctx context.Context, wake <-chan time.Time) (*stream.Batch[O], error) {
	if in.err != nil {
		return nil, in.err
	}
	if !in.piped {
		ctx = in.env.Stopping
	}
	b, err := in.pipeline.Next(ctx, wake)
	if !in.piped && in.env.Interrupted() {
		return nil, stream.Incomplete.Errorf("interrupted after %d rows of the input", in.env.Stats.Read.Load())
	}
	if b == nil {
		return nil, err
	}
	for i, dirty := range b.Dirty {
		if in.err = in.env.Reject(dirty); in.err != nil {
			b.CutAt(i)
			break
		}
	}
	in.env.Stats.Read.Add(int64(b.Rows))
	in.bytes.Add(int64(b.Bytes))
	if b.Mark != nil {
		return b, in.env.SyncRejects()
	}
	return b, nil
}
