package maxcompute

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
)

const (
	maxStatementBytes = 2 << 20
	statementTimeout  = 30 * time.Minute
)

type property struct{ Name, Value string }

type submission struct {
	XMLName    xml.Name   `xml:"Instance"`
	Priority   int        `xml:"Job>Priority"`
	Name       string     `xml:"Job>Tasks>SQL>Name"`
	Properties []property `xml:"Job>Tasks>SQL>Config>Property"`
	Query      string     `xml:"Job>Tasks>SQL>Query"`
}

type instance struct {
	Status string
	Tasks  []struct {
		Status string
		Result struct {
			Transform string `xml:",attr"`
			Text      string `xml:",chardata"`
		}
	} `xml:"Tasks>Task"`
}

// Execute runs one DDL statement to its end. A lost reply makes it run again,
// so the statement must say IF NOT EXISTS.
func (c *Client) Execute(ctx context.Context, statement string) error {
	if len(statement) > maxStatementBytes {
		return fmt.Errorf("the statement has %d bytes, and the limit is %d", len(statement), maxStatementBytes)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, statementTimeout, fmt.Errorf("the statement did not finish in %s", statementTimeout))
	defer cancel()

	settings, err := json.Marshal(c.hints())
	if err != nil {
		return err
	}
	body, err := xml.Marshal(submission{
		Priority:   9,
		Name:       "AnonymousSQLTask",
		Properties: []property{{"type", "sql"}, {"settings", string(settings)}, {"uuid", newUUID()}},
		Query:      statement,
	})
	if err != nil {
		return err
	}
	req := c.apiRequest(http.MethodPost, "/instances")
	req.header.Set("Content-Type", "application/xml")
	req.body = string(body)
	rep, err := c.call(ctx, req)
	if err != nil {
		return err
	}
	// A statement that finished at once brings its results along.
	var finished instance
	if rep.status == http.StatusOK && xml.Unmarshal(rep.body, &finished) == nil && len(finished.Tasks) > 0 {
		return finished.failure()
	}
	location := rep.header.Get("Location")
	if location == "" {
		return errors.New("the service accepted the statement but named no instance")
	}
	return c.await(ctx, "/instances/"+path.Base(location))
}

func (c *Client) hints() map[string]string {
	threeTier := c.cfg.Table.Schema != ""
	hints := map[string]string{
		"odps.namespace.schema":        strconv.FormatBool(threeTier),
		"odps.sql.type.system.odps2":   "true",
		"odps.sql.decimal.odps2":       "true",
		"odps.sql.type.json.enable":    "true",
		"odps.schema.evolution.enable": "true",
	}
	if threeTier {
		hints["odps.sql.allow.namespace.schema"] = "true"
	}
	maps.Copy(hints, c.cfg.Hints)
	return hints
}

// await polls an instance. Terminated does not mean that it succeeded: its task says.
func (c *Client) await(ctx context.Context, path string) error {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		state, err := c.instance(ctx, path)
		if err != nil {
			return err
		}
		if strings.EqualFold(state.Status, "Terminated") {
			if state, err = c.instance(ctx, path, "taskstatus", ""); err != nil {
				return err
			}
			if len(state.Tasks) > 0 {
				if state.failure() == nil {
					return nil
				}
				if result, err := c.instance(ctx, path, "result", ""); err == nil && result.failure() != nil {
					state = result
				}
				return state.failure()
			}
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (c *Client) instance(ctx context.Context, path string, query ...string) (state instance, err error) {
	rep, err := c.call(ctx, c.apiRequest(http.MethodGet, path, query...))
	if err != nil {
		return state, err
	}
	return state, xml.Unmarshal(rep.body, &state)
}

func (in instance) failure() error {
	for _, task := range in.Tasks {
		if strings.EqualFold(task.Status, "Success") {
			continue
		}
		text := task.Result.Text
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && task.Result.Transform == "Base64" {
			text = string(decoded)
		}
		if text = strings.TrimSpace(text); text == "" {
			text = "its task ended as " + task.Status
		}
		return errors.New(text)
	}
	return nil
}

func newUUID() string {
	var b [16]byte
	rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
