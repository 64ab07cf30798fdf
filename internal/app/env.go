package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"kpipe/internal/stream"
)

// Env is what a running program has from its shell.
type Env struct {
	// Context ends when the program does. A signal does not end it: see Stopping.
	Context context.Context
	Flags   *cli.Context
	Stdout  *Stdout
	// Log is the diagnostic log that --log-level turns on. What a user must see goes to Warnf.
	Log *slog.Logger
	// Stopping ends at the first SIGINT or SIGTERM. The second one exits at once.
	Stopping context.Context
	Stats    *Stats

	typed   []string // the flags of the command line, as --name=value
	console *console
	dirty   dirtyRecords
	stop    context.CancelFunc
}

func newEnv(name string) *Env {
	// With SIGPIPE caught, a closed stdout is an error that the program can end on in good order.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	e := &Env{Stdout: &Stdout{}, Log: slog.New(slog.DiscardHandler), Stats: newStats(), console: newConsole(name)}
	e.Stopping, e.stop = context.WithCancel(context.Background())
	return e
}

func stageFlags() []cli.Flag {
	const category = "Errors and reports"
	return []cli.Flag{
		&cli.StringFlag{Category: category, Name: "max-errors", Value: "0", Usage: "allow `N` dirty records, or \"unlimited\""},
		&cli.StringFlag{Category: category, Name: "rejects", TakesFile: true, Usage: "append each dirty record to `FILE`, with its __error__"},
		&cli.StringFlag{Category: category, Name: "stats", TakesFile: true, Usage: "write a JSON summary to `FILE`, on failure too"},
		&cli.StringFlag{Category: category, Name: "log-level", Value: "off", Usage: "diagnostic log `LEVEL`, the Kafka client's included: off, error, warn, info or debug"},
	}
}

func (e *Env) openStage() error {
	if err := e.Stats.open(e.Flags.String("stats")); err != nil {
		return err
	}
	if name := e.Flags.String("log-level"); name != "off" {
		var level slog.Level
		if level.UnmarshalText([]byte(name)) != nil {
			return stream.Usage.Errorf("--log-level is off, error, warn, info or debug, not %q", name)
		}
		e.Log = slog.New(slog.NewTextHandler(e.console, &slog.HandlerOptions{Level: level}))
	}
	growPipe(os.Stdin)
	growPipe(os.Stdout)
	e.console.summarize = true
	return e.dirty.open(e.Flags.String("max-errors"), e.Flags.String("rejects"))
}

func (e *Env) watchSignals() {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		<-signals
		e.stop()
		<-signals
		os.Exit(e.report(stream.Incomplete.Errorf("ended at once by a second signal")))
	}()
}

// Typed reports whether a flag is on the command line. Flags.IsSet counts its variable too.
func (e *Env) Typed(flag string) bool {
	return slices.ContainsFunc(e.typed, func(arg string) bool { return strings.HasPrefix(arg, "--"+flag+"=") })
}

// Interrupted reports whether a signal has come.
func (e *Env) Interrupted() bool { return e.Stopping.Err() != nil }

// Warnf tells the user of something that may be wrong.
func (e *Env) Warnf(format string, args ...any) { e.console.printf("warning: "+format, args...) }

// Notef tells the user of something that was done.
func (e *Env) Notef(format string, args ...any) { e.console.printf(format, args...) }

// finish closes what the shell opened and returns the exit code.
func (e *Env) finish(err error) int {
	if closeErr := e.dirty.close(); err == nil {
		err = closeErr
	}
	return e.report(err)
}

func (e *Env) report(err error) int {
	e.console.endProgress()
	code := exitCode(err)
	if n := e.Stats.Dirty.Load(); n > 0 && code != int(stream.TooDirty) {
		e.Warnf("%s", e.dirty.summary(n))
	}
	if _, silent := errors.AsType[Exit](err); err != nil && !silent && code != int(stream.Closed) {
		e.console.printf("%v", err)
	}
	if e.console.terminal && e.console.summarize && code != int(stream.Usage) && code != int(stream.Closed) {
		e.console.printf("%s", e.Stats.summary())
	}
	if statsErr := e.Stats.write(e.console.name, code, err); statsErr != nil {
		e.console.printf("%v", fmt.Errorf("--stats: %w", statsErr))
		code = max(code, int(stream.Failed))
	}
	return code
}

func exitCode(err error) int {
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[Exit](err); ok {
		return int(exit)
	}
	kind, _ := stream.KindOf(err)
	return int(kind)
}
