package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"kpipe/internal/app"
)

// drainTime is how long the services outlive a shell that a signal ended, for
// the stages that it left draining.
const drainTime = 5 * time.Second

// Run runs a command with the services, and ends with its status.
func Run(env *app.Env, o Options, args []string) error {
	signals, release := env.CatchSignals(syscall.SIGQUIT)
	defer release()
	s, err := Start(o)
	if err != nil {
		return err
	}
	defer s.Close()

	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = env.Host.Stdin, env.Host.Stdout, env.Host.Stderr
	cmd.Env = append(slices.DeleteFunc(os.Environ(), mayReachRealService), s.Env()...)
	// A second signal ends a pipeline at once, so each must arrive only once. With a
	// terminal the command has to share our process group. Without one it gets its
	// own, which gets signals only from us.
	hasTerminal, _ := terminal()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: !hasTerminal}
	if err := cmd.Start(); err != nil {
		env.Notef("%v", err)
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return app.Exit(127)
		}
		return app.Exit(126)
	}
	target := cmd.Process.Pid
	if !hasTerminal {
		target = -target
	}
	return supervise(cmd, target, signals)
}

// supervise passes signals on to target, a process or group, until the command ends.
func supervise(cmd *exec.Cmd, target int, signals <-chan os.Signal) error {
	ended := make(chan int, 1)
	go func() { ended <- app.Wait(cmd) }()
	signalled := false
	for {
		select {
		case sig := <-signals:
			signalled = true
			if _, foreground := terminal(); !foreground || sig != syscall.SIGINT && sig != syscall.SIGQUIT {
				_ = syscall.Kill(target, sig.(syscall.Signal)) // it may have just ended
			}
		case status := <-ended:
			if signalled && target < 0 {
				awaitGroup(target)
			}
			return app.Exit(status)
		}
	}
}

func awaitGroup(group int) {
	for end := time.Now().Add(drainTime); syscall.Kill(group, 0) == nil && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
}

// terminal reports whether there is a controlling terminal, and whether its Ctrl-C reaches our group.
func terminal() (exists, foreground bool) {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false, false
	}
	defer func() { _ = tty.Close() }()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return true, err == nil && group == syscall.Getpgrp()
}
