package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/urfave/cli/v2"

	"kpipe/internal/stream"
)

// Env is what a running program has from its shell.
type Env struct {
	// Context ends when the program does. A signal does not end it: see Stopping.
	Context context.Context
	Flags   *Flags
	Stdout  *Stdout
	// Log is the diagnostic log that --log-level turns on. What a user must see goes to Warnf.
	Log *slog.Logger
	// Stopping ends at the first SIGINT, SIGTERM or SIGHUP. The second one exits at once.
	Stopping context.Context
	Stats    *Stats

	console *console
	dirty   dirtyRecords
	ending  sync.Mutex // locked for good by whoever ends the process
}

func newEnv(name string) *Env {
	// With SIGPIPE caught, a closed stdout is an error that the program can end on in good order.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return &Env{Stdout: &Stdout{}, Log: slog.New(slog.DiscardHandler), Stopping: stopping, Stats: newStats(), console: newConsole(name)}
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

func (e *Env) openStage(printsRows bool) error {
	if err := announce(os.Stdin, stdinUse().name, input); err != nil {
		return err
	}
	if printsRows {
		if err := announce(os.Stdout, "stdout", stdoutRows); err != nil {
			return err
		}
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

// Interrupted reports whether a signal has come.
func (e *Env) Interrupted() bool { return e.Stopping.Err() != nil }

// Warnf tells the user of something that may be wrong.
func (e *Env) Warnf(format string, args ...any) { e.console.printf("warning: "+format, args...) }

// Notef tells the user of something that was done.
func (e *Env) Notef(format string, args ...any) { e.console.printf(format, args...) }

// exit reports how the run ended, once, and ends the process.
func (e *Env) exit(err error) {
	e.ending.Lock()
	os.Exit(e.report(err))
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
	if errors.Is(err, ErrInterrupted) { // whatever the wait was for
		return int(stream.Incomplete)
	}
	kind, _ := stream.KindOf(err)
	return int(kind)
}
