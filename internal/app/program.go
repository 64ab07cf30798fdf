// Package app is the shell that every program runs in: flags, exit codes, signals, progress,
// statistics and dirty records.
package app

import (
	"context"
	"errors"
	"fmt"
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
	// Wraps says that the arguments are another command line, so flags end where they begin.
	Wraps bool
	// OwnSignals leaves SIGINT and SIGTERM to Run.
	OwnSignals bool
	Run        func(*Env) error
}

// An Exit ends the program with this status and no message.
type Exit int

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Main runs the program and exits.
func Main(p Program) {
	env := newEnv(p.Name)
	a := p.App(env)
	args, err := normalize(p, os.Args[1:])
	if err == nil {
		err = a.Run(append([]string{p.Name}, args...))
	}
	if err != nil && env.Flags == nil {
		err = stream.Usage.Errorf("%w (see %s --help)", err, p.Name)
	}
	os.Exit(env.finish(err))
}

// App builds the command line parser. Documentation is generated from it too, with a nil env.
func (p Program) App(env *Env) *cli.App {
	root := p.command(env)
	cli.VersionFlag = &cli.BoolFlag{Name: "version", Usage: "print the version", DisableDefaultText: true}
	return &cli.App{
		Name: p.Name, HelpName: p.Name, Usage: root.Usage, UsageText: p.usageText(), Description: root.Description,
		Version: fmt.Sprintf("%s (%s, %s/%s)", Version, runtime.Version(), runtime.GOOS, runtime.GOARCH),
		Flags:   root.Flags, Commands: root.Subcommands, Action: root.Action,

		HideHelpCommand:           true,
		DisableSliceFlagSeparator: true,
		OnUsageError:              root.OnUsageError,
		ExitErrHandler:            func(*cli.Context, error) {},
	}
}

func (p Program) usageText() string {
	if len(p.Commands) > 0 {
		return p.Name + " COMMAND [flags]"
	}
	return p.Name + " [flags] " + p.Args
}

func (p Program) command(env *Env) *cli.Command {
	c := &cli.Command{
		Name: p.Name, Usage: p.Summary, ArgsUsage: p.Args, Description: p.Description, Flags: p.allFlags(),
		HideHelpCommand: true,
		OnUsageError:    func(_ *cli.Context, err error, _ bool) error { return err },
		Action:          func(flags *cli.Context) error { return p.run(env, flags) },
	}
	if p.Examples != "" {
		c.Description += "\n\nExamples:\n\n" + p.Examples
	}
	for _, sub := range p.Commands {
		c.Subcommands = append(c.Subcommands, sub.command(env))
	}
	return c
}

func (p Program) allFlags() []cli.Flag {
	flags := slices.Clone(p.Flags)
	if p.Stage {
		flags = append(flags, stageFlags()...)
	}
	for _, f := range flags {
		switch f := f.(type) {
		case *cli.StringSliceFlag:
			f.KeepSpace = true
		case *cli.BoolFlag:
			f.DisableDefaultText = true
		}
	}
	return flags
}

func (p Program) run(env *Env, flags *cli.Context) error {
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
	if p.Stage {
		if err := env.openStage(); err != nil {
			return err
		}
	}
	if !p.OwnSignals {
		env.watchSignals()
	}
	return p.Run(env)
}
