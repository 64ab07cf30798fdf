package job

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"

	"kpipe/internal/app"
	"kpipe/internal/delivery"
	"kpipe/internal/stream"
)

// Confirm saves the offsets of each mark on stdin as done. A sink has passed them on, and leaves
// out those of waves that it joined. A stream that ends early is left to the stage that cut it.
func Confirm(env *app.Env, store delivery.Store) (err error) {
	c := delivery.NewCommitter(delivery.Unstaged{}, delivery.Options{Store: store})
	defer func() { err = errors.Join(err, c.Close()) }()
	lines := bufio.NewScanner(env.Host.Stdin)
	lines.Buffer(nil, stream.MaxLine)
	for run := ""; lines.Scan(); {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var mark stream.Mark
		if json.Unmarshal(lines.Bytes(), &mark) != nil || mark.Run == "" || run != "" && mark.Run != run {
			return stream.Incomplete.Errorf("expected only the marks of one run, from a sink with --pass-marks; psql needs -q")
		}
		run = mark.Run
		if err := c.Mark(env.Context, &mark); err != nil {
			return err
		}
	}
	return lines.Err()
}
