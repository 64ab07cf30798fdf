package pipeline

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/stream"
)

const (
	// graceTime is how long a stage has to notice by itself that the next one is gone.
	graceTime = time.Second
	// drainTime is how long the stages have to end after a signal, and abortTime after a second one.
	drainTime = 10 * time.Minute
	abortTime = 3 * time.Second
)

// A process is a stage that was started.
type process struct {
	*Stage
	cmd        *exec.Cmd
	onTerminal bool // it shares our process group, to read the terminal, and hears Ctrl-C by itself
	abandoned  bool // killed because a later stage failed
	overdue    bool // killed for not ending after a signal
}

// An ending is a stage's place in the pipeline and its status, as a shell has it.
type ending struct{ stage, status int }

// Run runs the pipeline to its end. If a stage fails, the error is an app.Exit with the status of the one
// that caused it. It tells the user of an end that the stage may not have explained.
func (p *Pipeline) Run(env *app.Env) (err error) {
	var scratch string
	if p.needsScratch() {
		if scratch, err = os.MkdirTemp("", "kjob-"); err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(scratch) }()
	}
	if err := p.run(env, scratch); err != nil || p.After == nil {
		return err
	}
	return (&Pipeline{Stages: []*Stage{p.After}}).run(env, scratch)
}

func (p *Pipeline) run(env *app.Env, scratch string) (err error) {
	processes := make([]*process, len(p.Stages))
	for i, s := range p.Stages {
		if processes[i], err = prepare(env.Host, s, scratch); err != nil {
			return err
		}
	}
	signals, release := env.CatchSignals(syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGCONT)
	defer release()
	if err := start(env, processes, p.Output); err != nil {
		return err
	}
	first := cause(supervise(processes, signals))
	switch failed := processes[first.stage]; {
	case first.status == 0:
		return nil
	case first.status == int(stream.Closed):
	case failed.overdue && first.status == int(stream.Incomplete):
		env.Notef("%s did not end after a signal, and was killed", failed.Program)
	case first.status > 128:
		env.Notef("%s was ended by a signal: %v", failed.Program, syscall.Signal(first.status-128))
	case failed.Program == "psql": // its statuses do not mean what ours do
		env.Notef("psql failed with status %d", first.status)
	}
	return app.Exit(first.status)
}

// locate prefers the programs that were installed with this one.
func locate(program string) (string, error) {
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), program)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(program)
	if err != nil {
		return "", stream.Usage.Errorf("this job needs the program %s, which is neither beside kjob nor on PATH", program)
	}
	return path, nil
}

func prepare(host app.Host, s *Stage, scratch string) (*process, error) {
	path, err := locate(s.Program)
	if err != nil {
		return nil, err
	}
	args := strings.Fields(s.Command)
	for _, f := range s.scratch {
		args = append(args, f.flag, filepath.Join(scratch, f.name))
	}
	args = append(args, s.args()...)
	p := &process{Stage: s, cmd: exec.Command(path, args...), onTerminal: s.Stdin && app.IsTerminal(host.Stdin)}
	p.cmd.Env, p.cmd.Stderr = os.Environ(), host.Stderr
	for _, v := range s.Env {
		p.cmd.Env = append(p.cmd.Env, v.Name+"="+v.Value)
	}
	// A second signal ends a stage at once, so each must reach it by one way only: through us.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: !p.onTerminal}
	dieWithParent(p.cmd.SysProcAttr)
	return p, nil
}

// start begins at the last stage, so that nothing is read unless all could be started.
func start(env *app.Env, processes []*process, output string) (err error) {
	var ours []io.Closer
	defer func() {
		for _, f := range ours {
			_ = f.Close() // the stages have their own copies
		}
	}()
	stdout := env.Host.Stdout
	if output != "" {
		file, err := env.Files.CreateStdout("the job's output file", output)
		if err != nil {
			return err
		}
		stdout, ours = file.File, append(ours, file)
	}
	for i, p := range slices.Backward(processes) {
		p.cmd.Stdin, p.cmd.Stdout = env.Host.Stdin, stdout
		if i > 0 {
			var r, w *os.File
			r, w, err = os.Pipe()
			p.cmd.Stdin, stdout, ours = r, w, append(ours, r, w)
		}
		if err == nil {
			err = p.cmd.Start()
		}
		if err != nil {
			for _, started := range processes[i+1:] {
				started.signal(syscall.SIGKILL)
				_ = started.cmd.Wait()
			}
			return fmt.Errorf("starting %s: %w", p.Program, err)
		}
	}
	return nil
}

func (p *process) signal(sig os.Signal) { _ = p.cmd.Process.Signal(sig) } // it may have ended

// supervise passes signals on until every stage has ended, and returns the endings in their order.
func supervise(processes []*process, signals <-chan os.Signal) []ending {
	ended := make(chan ending)
	for i, p := range processes {
		go func() { ended <- ending{i, app.Wait(p.cmd)} }()
	}
	var endings []ending
	var grace, overdue <-chan time.Time
	lastFailed := 0
	for len(endings) < len(processes) {
		select {
		case sig := <-signals:
			first := app.IsStop(sig) && overdue == nil
			relay(sig, first, processes)
			if first {
				overdue = time.After(drainTime)
			} else if app.IsStop(sig) {
				overdue = time.After(abortTime)
			}
		case <-overdue:
			for _, p := range processes {
				p.overdue = p.cmd.Process.Signal(syscall.SIGKILL) == nil
			}
		case e := <-ended:
			if killed := e.status == 128+int(syscall.SIGKILL); killed && processes[e.stage].abandoned {
				e.status = int(stream.Closed)
			} else if killed && processes[e.stage].overdue {
				e.status = int(stream.Incomplete)
			}
			endings = append(endings, e)
			if e.status != 0 && e.stage > lastFailed {
				lastFailed, grace = e.stage, time.After(graceTime)
			}
		case <-grace:
			// A stage that waits for input would notice only at its next write. The reader watches its stdout.
			for _, p := range processes[:lastFailed] {
				p.abandoned = p != processes[0] || p.Stdin
				if p.abandoned {
					p.signal(syscall.SIGKILL)
				}
			}
		}
	}
	return endings
}

// relay passes a signal on to the stages, as a terminal does to a shell's pipeline.
func relay(sig os.Signal, first bool, processes []*process) {
	for _, p := range slices.Backward(processes) { // so that each stage gets the signal before its input ends
		if heard := p.onTerminal && sig == syscall.SIGINT; !heard && (!first || !p.Shielded) {
			p.signal(sig)
		}
	}
	if sig == syscall.SIGTSTP {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // cannot fail on ourselves
	}
}

// cause returns the first failure that was not caused by another. A stage that fails closes the stdout of
// those before it and cuts the stream of those after it.
func cause(endings []ending) ending {
	for _, e := range endings {
		provoked := slices.ContainsFunc(endings, func(other ending) bool {
			return e.status == int(stream.Closed) && other.status != 0 && (other.stage > e.stage || other.status != e.status) ||
				e.status == int(stream.Incomplete) && other.stage < e.stage && other.status != 0 && other.status != int(stream.Closed)
		})
		if e.status != 0 && !provoked {
			return e
		}
	}
	return ending{}
}
