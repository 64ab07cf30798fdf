package job

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"

	"kpipe/internal/app"
	"kpipe/internal/delivery"
	"kpipe/internal/delivery/filestore"
	"kpipe/internal/stream"
)

// confirm leaves a stream that ends early to the stage that cut it, which says why.
func confirm(env *app.Env) (err error) {
	path := env.Flags.String("checkpoint")
	if path == "" {
		return stream.Usage.Errorf("confirm needs --checkpoint FILE")
	}
	c := delivery.NewCommitter(delivery.Unstaged{}, delivery.Options{Store: filestore.New(path)})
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
