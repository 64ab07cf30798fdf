package sandbox

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"kpipe/internal/app"
)

// Serve prints the variables of the services, and keeps them up until a signal.
func Serve(env *app.Env, o Options) error {
	s, err := Start(o)
	if err != nil {
		return err
	}
	defer s.Close()
	variables := append(s.Env(), fmt.Sprint("KPIPE_SANDBOX_PID=", os.Getpid()))
	if _, err := io.WriteString(env.Stdout, shellCommands(variables, os.Environ())); err != nil {
		return err
	}
	if err := releaseStdout(env.Host.Stdout); err != nil {
		return err
	}
	<-env.Stopping.Done()
	return nil
}

// shellCommands sets the variables, and unsets those inherited that may reach a real service.
func shellCommands(variables, inherited []string) string {
	var text strings.Builder
	plain := regexp.MustCompile(`^[\w./:,-]+$`)
	for _, variable := range inherited {
		name, _, _ := strings.Cut(variable, "=")
		replaced := slices.ContainsFunc(variables, func(v string) bool { return strings.HasPrefix(v, name+"=") })
		if mayReachRealService(variable) && !replaced && plain.MatchString(name) {
			fmt.Fprintf(&text, "unset %s\n", name)
		}
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		if !plain.MatchString(value) {
			value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
		}
		fmt.Fprintf(&text, "export %s=%s\n", name, value)
	}
	return text.String()
}

// releaseStdout lets a reader of the variables, such as $(...), see their end.
func releaseStdout(stdout io.Writer) error {
	file, isFile := stdout.(*os.File)
	if !isFile {
		return nil
	}
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = null.Close() }()
	return unix.Dup2(int(null.Fd()), int(file.Fd()))
}
