package maxcompute

import (
	"context"
	"errors"
	"testing"
	"time"

	"kpipe/internal/app"
)

const running = "200|<Instance><Status>Running</Status></Instance>"

func TestEveryRequestHasADeadline(t *testing.T) {
	ctx, people := t.Context(), fields("id:bigint")
	u := &Upload{UploadID: UploadID{ID: "u"}, Columns: people}
	for name, request := range map[string]func(*Client) error{
		"describe": func(c *Client) error { _, err := c.Describe(ctx); return err },
		"execute":  func(c *Client) error { return c.Execute(ctx, "", nil) },
		"start":    func(c *Client) error { _, err := c.StartUpload(ctx, "", people, false); return err },
		"put":      func(c *Client) error { return c.PutBlock(ctx, u, 0, blockOf(people, nil), Snappy) },
		"verify":   func(c *Client) error { return c.Verify(ctx, u.UploadID, nil) },
		"finish":   func(c *Client) error { return c.Finish(ctx, u.UploadID) },
	} {
		for _, answer := range []string{"stall", "half"} {
			t.Run(name+" "+answer, func(t *testing.T) {
				client, _ := scripted(t, answer)
				client.cfg.Timeout = 10 * time.Millisecond
				wantError(t, request(client), "no progress for 10ms")
			})
		}
	}
}

func TestAnInstanceThatNeverEndsHasADeadline(t *testing.T) {
	client, _ := scripted(t, "201|", running)
	client.statementTimeout = 50 * time.Millisecond
	wantError(t, client.Execute(t.Context(), "", nil), "did not finish in 50ms")
}

func TestAStopCutsWaitsShort(t *testing.T) {
	for name, answers := range map[string][]string{
		"silence": {"stall"}, "half a reply": {"half"}, "failure": {"503"}, "throttling": {"429"}, "an endless instance": {"201|", running},
	} {
		t.Run(name, func(t *testing.T) {
			client, methods := scripted(t, answers...)
			stopping, stop := context.WithCancel(t.Context())
			defer stop()
			client.cfg.Stopping, client.stopGrace = stopping, 20*time.Millisecond
			client.cfg.Timeout, client.cfg.Backoff, client.cfg.Retries = time.Hour, time.Hour, 1000
			result := make(chan error)
			go func() { result <- client.Execute(t.Context(), "", nil) }()
			for methods() == "" {
				time.Sleep(time.Millisecond)
			}
			stop()
			if err := <-result; !errors.Is(err, app.ErrInterrupted) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAStopLetsACommitThrough(t *testing.T) {
	client, methods := scripted(t, "503", "normal", "200|")
	stopping, stop := context.WithCancel(t.Context())
	stop()
	client.cfg.Stopping, client.stopGrace = stopping, time.Minute
	wantError(t, client.Commit(t.Context(), UploadID{ID: "u"}), "")
	equal(t, "requests", methods(), "POST GET POST")
}
