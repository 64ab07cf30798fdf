package test

import (
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"kpipe/internal/testenv"
)

func init() {
	register("job-both ARG...", bothCommand)
	register("postgres PASSWORD", postgresCommand)
}

// bothCommand runs a job from its printed text, kept in job.sh, and by kjob run, each in a group of its
// own. Both must succeed with the same lines. The output of kjob run is left in stdout and stderr.
func bothCommand(s *script, args []string) {
	kjob := func(command string) {
		s.Check(s.Exec("kjob", slices.Concat([]string{command, "-b", s.Getenv("KPIPE_BROKERS"), "-X", "group.id=" + s.prefix + rand.Text()}, args)...))
	}
	kjob("print")
	s.writeFile("job.sh", s.ReadFile("stdout"))
	s.Check(s.Exec("bash", "job.sh"))
	printed := s.ReadFile("stdout")
	kjob("run")
	stdout, stderr := s.ReadFile("stdout"), s.ReadFile("stderr")
	if !slices.Equal(slices.Sorted(strings.Lines(printed)), slices.Sorted(strings.Lines(stdout))) {
		s.Fatalf("the printed pipeline gave:\n%s\nbut kjob run gave:\n%s", printed, stdout)
	}
	s.show(stdout, stderr)
}

// postgresCommand starts a server whose user and database are named test. Over TCP, at $PG, it demands
// the password. A plain psql reaches it through a private socket, without one.
func postgresCommand(s *script, args []string) {
	testenv.Program(s.t, "psql")
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is valid
	if len(found) == 0 {
		found = []string{testenv.Program(s.t, "initdb")}
	}
	dir, err := os.MkdirTemp("", "kpipe-pg-")
	s.Check(err)
	s.Defer(func() { _ = os.RemoveAll(dir) })
	attr := &syscall.SysProcAttr{}
	if os.Getuid() == 0 { // PostgreSQL refuses to run as root
		nobody, err := user.Lookup("nobody")
		s.Check(err)
		attr.Credential = &syscall.Credential{Uid: uint32(s.number(nobody.Uid)), Gid: uint32(s.number(nobody.Gid))}
		s.Check(os.Chown(dir, s.number(nobody.Uid), s.number(nobody.Gid)))
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(filepath.Dir(found[0]), name), append(args, "-D", "data")...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{}, attr
		return cmd
	}
	if out, err := command("initdb", "-U", "test", "-E", "UTF8", "--no-locale", "--no-sync", "--auth-local=trust", "--auth-host=scram-sha-256").CombinedOutput(); err != nil {
		s.Fatalf("initdb: %v\n%s", err, out)
	}
	_, port, _ := net.SplitHostPort(s.freeAddress())
	server := command("postgres", "-F", "-h", "127.0.0.1", "-p", port, "-k", dir)
	s.Check(server.Start())
	s.Defer(func() {
		_ = server.Process.Signal(syscall.SIGQUIT)
		_ = server.Wait()
	})
	for name, value := range map[string]string{"PG": "127.0.0.1:" + port, "PGHOST": dir, "PGPORT": port, "PGUSER": "test", "PGDATABASE": "test"} {
		s.Setenv(name, value)
	}
	if !eventually(func() bool { return exec.Command("pg_isready", "-h", dir, "-p", port).Run() == nil }) {
		s.Fatalf("PostgreSQL did not start")
	}
	s.Check(s.Exec("psql", "-X", "-d", "postgres", "-c", "CREATE DATABASE test", "-c", "ALTER USER test PASSWORD '"+strings.ReplaceAll(args[0], "'", "''")+"'"))
}
