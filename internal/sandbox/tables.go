package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/sandbox/mcfake"
	"kpipe/internal/stream"
)

// PrintRows writes a table of a running stand-in as NDJSON.
func PrintRows(env *app.Env, table string) error {
	return askStandIn(env, http.MethodGet, mcfake.RowsPath+"?table="+url.QueryEscape(table), "")
}

// ExecSQL runs statements in a running stand-in. With none, it reads them from stdin.
func ExecSQL(env *app.Env, statements []string) error {
	if len(statements) == 0 {
		text, err := env.Files.ReadConfig("/dev/stdin")
		if err != nil {
			return err
		}
		statements = []string{string(text)}
	}
	for _, statement := range statements {
		if err := askStandIn(env, http.MethodPost, mcfake.SQLPath, statement); err != nil {
			return err
		}
	}
	return nil
}

// askStandIn copies the stand-in's answer to stdout. It never dials beyond loopback.
func askStandIn(env *app.Env, method, path, body string) error {
	endpoint := os.Getenv("KPIPE_MC_ENDPOINT")
	if u, err := url.Parse(endpoint); err != nil || !net.ParseIP(u.Hostname()).IsLoopback() {
		return stream.Usage.Errorf("KPIPE_MC_ENDPOINT does not name a sandbox: use this command inside ksandbox run, or with the variables that ksandbox serve prints")
	}
	request, err := http.NewRequestWithContext(env.Stopping, method, endpoint+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	reply, err := (&http.Transport{ResponseHeaderTimeout: time.Minute}).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("no sandbox answers at %s; has it ended? %w", endpoint, err)
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(io.LimitReader(reply.Body, 64<<10)) // a partial message will do
		return errors.New(strings.TrimSpace(string(message)))
	}
	if _, err := io.Copy(env.Stdout, reply.Body); err != nil {
		return fmt.Errorf("the rows are incomplete: %w", err)
	}
	return nil
}
