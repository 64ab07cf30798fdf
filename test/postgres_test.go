package test

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"kpipe/internal/testenv"
)

func init() {
	register("postgres PASSWORD", func(s *script, args []string) {
		for _, variable := range s.postgres(args[0]) {
			name, value, _ := strings.Cut(variable, "=")
			s.Setenv(name, value)
		}
	})
}

// postgres starts a server whose user and database are named test, and returns the variables that lead to it.
// Over TCP, at $PG, it demands the password. A plain psql reaches it through a private socket, without one.
func (w *world) postgres(password string) []string {
	testenv.Program(w.t, "psql")
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is valid
	if len(found) == 0 {
		found = []string{testenv.Program(w.t, "initdb")}
	}
	dir, err := os.MkdirTemp("", "kpipe-pg-")
	w.must(err)
	w.t.Cleanup(func() { _ = os.RemoveAll(dir) })
	attr := &syscall.SysProcAttr{}
	if os.Getuid() == 0 { // PostgreSQL refuses to run as root
		nobody, err := user.Lookup("nobody")
		w.must(err)
		uid, uidErr := strconv.Atoi(nobody.Uid)
		gid, gidErr := strconv.Atoi(nobody.Gid)
		w.must(errors.Join(uidErr, gidErr, os.Chown(dir, uid, gid)))
		attr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(filepath.Dir(found[0]), name), append(args, "-D", "data")...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{}, attr
		return cmd
	}
	if out, err := command("initdb", "-U", "test", "-E", "UTF8", "--no-locale", "--no-sync", "--auth-local=trust", "--auth-host=scram-sha-256").CombinedOutput(); err != nil {
		w.t.Fatalf("initdb: %v\n%s", err, out)
	}
	_, port, _ := net.SplitHostPort(w.freeAddress())
	server := command("postgres", "-F", "-h", "127.0.0.1", "-p", port, "-k", dir, "-c", "wal_level=logical")
	w.must(server.Start())
	w.t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGQUIT)
		_ = server.Wait()
	})
	w.postgresEnv = []string{"PG=127.0.0.1:" + port, "PGHOST=" + dir, "PGPORT=" + port, "PGUSER=test", "PGDATABASE=test"}
	w.await("PostgreSQL", func() bool { return exec.Command("pg_isready", "-h", dir, "-p", port).Run() == nil })
	w.sql("postgres", "CREATE DATABASE test; ALTER USER test PASSWORD "+sqlString(password))
	return w.postgresEnv
}

func sqlString(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// sql runs statements in a database, and returns their rows, one on each line.
func (w *world) sql(database, statements string) string {
	w.t.Helper()
	w.must(os.WriteFile(w.path("statements.sql"), []byte(statements), 0o666))
	return w.run(words("psql -XAtq -v ON_ERROR_STOP=1 -d %s -f statements.sql", database))
}
