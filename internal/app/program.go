// Package app is the shell that every program runs in: flags, exit codes, signals, progress,
// statistics and dirty records.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	"github.com/urfave/cli/v2"

	"kpipe/internal/stream"
)

// Version is set by the linker in a release build.
var Version = "devel"

// A Program describes one of the executables, or one of its commands.
type Program struct {
	Name        string
	Summary     string // one line, in lower case
	Args        string // such as "COLUMN..."; empty if it takes none
	Description string
	Examples    string // shell lines, each after a # comment
	Flags       []cli.Flag
	Commands    []Program
	// Stage adds the flags of a pipeline stage: --max-errors, --rejects, --stats and --log-level.
	Stage bool
	// Prints says that its result goes to stdout, unless --out-file is given.
	Prints bool
	// Wraps says that the arguments are another command line, so flags end where they begin.
	Wraps bool
	// OwnSignals leaves signals to Run.
	OwnSignals bool
	Run        func(*Env) error
}

// An Exit ends the program with this status and no message.
type Exit int

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Main runs the program and exits.
func Main(p Program) {
	env := newEnv(p.Name)
	err := p.start(env, nil, os.Args[1:])
	if kind, _ := stream.KindOf(err); err != nil && env.Flags == nil && kind != stream.Closed {
		err = stream.Usage.Errorf("%w (see %s --help)", err, p.Name)
	}
	if closeErr := env.dirty.close(); err == nil {
		err = closeErr
	}
	env.exit(err)
}

func (p Program) start(env *Env, parents, args []string) error {
	if i := slices.IndexFunc(p.Commands, func(c Program) bool { return len(args) > 0 && c.Name == args[0] }); i >= 0 {
		return p.Commands[i].start(env, append(parents, p.Name), args[1:])
	}
	flags, rest, err := normalize(p, args)
	switch {
	case err != nil:
	case slices.Contains(flags, "--help=true"):
		_, err = io.WriteString(env.Stdout, p.help(parents...))
	case slices.Contains(flags, "--version=true"):
		_, err = fmt.Fprintf(env.Stdout, "%s version %s (%s, %s/%s)\n", env.console.name, Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	default:
		// Left to itself, the parser would print mistakes to stdout and exit from inside Run.
		parser := &cli.App{
			Name: p.Name, Flags: p.allFlags(), HideHelp: true, DisableSliceFlagSeparator: true,
			Action:         func(parsed *cli.Context) error { return p.run(env, &Flags{Context: parsed, typed: flags}) },
			OnUsageError:   func(_ *cli.Context, err error, _ bool) error { return err },
			ExitErrHandler: func(*cli.Context, error) {},
			Writer:         io.Discard,
		}
		err = parser.Run(slices.Concat([]string{p.Name}, flags, []string{"--"}, rest))
	}
	return err
}

func (p Program) allFlags() []cli.Flag {
	flags := slices.Clone(p.Flags)
	if p.Stage {
		flags = append(flags, stageFlags()...)
	}
	for _, f := range flags {
		if list, ok := f.(*cli.StringSliceFlag); ok {
			list.KeepSpace = true
		}
	}
	return flags
}

func (p Program) run(env *Env, flags *Flags) error {
	switch {
	case p.Run == nil && flags.NArg() == 0:
		return errors.New("a command is needed")
	case p.Run == nil:
		return fmt.Errorf("unknown command %q", flags.Args().First())
	case p.Args == "" && flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Args().First())
	}
	env.Flags = flags
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	env.Context = ctx
	if !p.OwnSignals {
		env.watchSignals()
	}
	err := p.checkFiles(flags.Context)
	if p.Stage {
		err = cmp.Or(err, env.Stats.open(flags.String("stats")))
	}
	if p.Stage && err == nil {
		err = env.openStage(p.printsRows(flags.Context))
	}
	if err != nil {
		return err
	}
	return p.Run(env)
}
