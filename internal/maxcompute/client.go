// Package maxcompute is a small client for Alibaba Cloud MaxCompute: it signs
// requests, reads and alters tables, and uploads rows through the batch tunnel.
// It knows the service's wire format and nothing of where rows come from.
package maxcompute

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	connectTimeout = 10 * time.Second
	maxBackoff     = 30 * time.Second
	maxReply       = 16 << 20
	// Throttling is waited out for this many times Config.Retries, which by
	// default outlasts the service's five-minute windows.
	throttlePatience = 4
	// A host that has never answered is more likely mistyped than busy.
	firstContactRetries = 2
)

// Config says how to reach one table.
type Config struct {
	Endpoint    string // the API, such as https://service.REGION.maxcompute.aliyun.com/api
	Tunnel      string // asked of the API when empty
	Quota       string // a tunnel quota, or empty for the default
	Credentials Credentials
	Table       TableName
	Hints       map[string]string // SQL settings, over the client's own
	Limits      Limits

	Retries int           // how often a failed request is sent again
	Backoff time.Duration // the first pause, which then doubles
	Timeout time.Duration // how long a request may make no progress

	Retrying func(cause error, pause time.Duration)  // told of each retry
	Waiting  func(limit string, pause time.Duration) // told when one of Limits holds a request back
}

// Client works on one table. It is safe for concurrent use.
type Client struct {
	cfg  Config
	http *http.Client
	api  *server

	tunnelMu sync.Mutex
	tunnel   *server

	sessions, blocks, commits *window
}

type server struct {
	url      *url.URL
	answered atomic.Bool
}

// NewClient checks cfg. It sends nothing.
func NewClient(cfg Config) (*Client, error) {
	api, err := parseEndpoint("endpoint", cfg.Endpoint)
	if err != nil {
		return nil, err
	}
	c := &Client{
		cfg:      cfg,
		api:      api,
		sessions: &window{what: "new uploads", Rate: cfg.Limits.Sessions},
		blocks:   &window{what: "blocks", Rate: cfg.Limits.Blocks},
		commits:  &window{what: "commits", Rate: cfg.Limits.Commits},
		http: &http.Client{
			Transport: &http.Transport{
				Proxy:               http.ProxyFromEnvironment,
				DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
				TLSHandshakeTimeout: connectTimeout,
				IdleConnTimeout:     time.Minute,
				MaxIdleConnsPerHost: MaxConcurrentCommits,
				DisableCompression:  true, // the service has no gzip
			},
			// Following a redirect would hand the security token to another host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if cfg.Tunnel != "" {
		if c.tunnel, err = parseEndpoint("tunnel endpoint", cfg.Tunnel); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func parseEndpoint(what, text string) (*server, error) {
	u, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, fmt.Errorf("the %s must be an http:// or https:// address, without a user or a query", what)
	}
	return &server{url: u}, nil
}

// tunnelServer returns the tunnel, asking the API for it on first use.
func (c *Client) tunnelServer(ctx context.Context) (*server, error) {
	c.tunnelMu.Lock()
	defer c.tunnelMu.Unlock()
	if c.tunnel != nil {
		return c.tunnel, nil
	}
	req := c.apiRequest(http.MethodGet, "/tunnel", "service", "")
	if c.cfg.Quota != "" {
		req.query.Set("quotaName", c.cfg.Quota)
	}
	rep, err := c.call(ctx, req)
	if err != nil {
		return nil, fmt.Errorf("asking for the tunnel endpoint: %w", err)
	}
	c.tunnel, err = parseEndpoint("tunnel endpoint that the API named", c.api.url.Scheme+"://"+strings.TrimSpace(string(rep.body)))
	return c.tunnel, err
}

type request struct {
	server *server
	method string
	path   string // below the server's own prefix, which is not signed
	query  url.Values
	header http.Header
	limit  *window

	body   string
	stream func(io.Writer) error // writes a chunked body, anew for each attempt
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// apiRequest addresses a path inside the project; query is names and values in turn.
func (c *Client) apiRequest(method, path string, query ...string) request {
	project := c.cfg.Table.Project
	q := url.Values{"curr_project": {project}}
	for i := 0; i < len(query); i += 2 {
		q.Set(query[i], query[i+1])
	}
	return request{server: c.api, method: method, path: "/projects/" + project + path, query: q, header: http.Header{}}
}

// call sends a request that is safe to repeat until it succeeds or retrying is pointless.
func (c *Client) call(ctx context.Context, req request) (reply, error) {
	b := backoff{client: c}
	for {
		rep, err := c.send(ctx, req)
		if err == nil {
			return rep, nil
		}
		if !req.server.answered.Load() && b.failures >= firstContactRetries {
			return rep, err
		}
		if err := b.wait(ctx, err); err != nil {
			return rep, err
		}
	}
}

// send makes one attempt, freshly dated and signed.
func (c *Client) send(ctx context.Context, req request) (reply, error) {
	if req.limit != nil {
		done, err := req.limit.take(ctx, c.cfg.Waiting)
		if err != nil {
			return reply{}, err
		}
		defer done()
	}
	attempt, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.cfg.Timeout, func() { cancel(fmt.Errorf("no progress for %s", c.cfg.Timeout)) })
	defer watchdog.Stop()

	u := *req.server.url
	u.Path += req.path
	u.RawQuery = req.query.Encode()
	hr, err := http.NewRequestWithContext(attempt, req.method, u.String(), strings.NewReader(req.body))
	if err != nil {
		return reply{}, err
	}
	hr.Header = req.header.Clone()
	hr.Header.Set("User-Agent", "kpipe")
	c.cfg.Credentials.sign(hr.Header, req.method, req.path, req.query, time.Now())

	finishBody := func() error { return nil }
	if req.stream != nil {
		hr.GetBody, hr.ContentLength = nil, -1
		hr.Body, finishBody = pipeBody(req.stream, func() { watchdog.Reset(c.cfg.Timeout) })
	}
	rep, err := c.exchange(hr)
	switch bodyErr := finishBody(); {
	case bodyErr != nil:
		return rep, bodyErr
	case ctx.Err() != nil && err != nil:
		return rep, context.Cause(ctx)
	case err != nil:
		if ue, ok := errors.AsType[*url.Error](err); ok {
			err = ue.Err
		}
		return rep, &NetworkError{Host: u.Host, Err: err}
	}
	req.server.answered.Store(true)
	if rep.status/100 != 2 {
		return rep, parseError(rep)
	}
	return rep, nil
}

func (c *Client) exchange(hr *http.Request) (reply, error) {
	resp, err := c.http.Do(hr)
	if err != nil {
		return reply{}, err
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	return reply{resp.StatusCode, resp.Header, body}, errors.Join(err, resp.Body.Close())
}

// pipeBody runs write beside a request. finish stops it and returns its own
// failure, if it had one other than the request going away.
func pipeBody(write func(io.Writer) error, progress func()) (body io.ReadCloser, finish func() error) {
	r, w := io.Pipe()
	done := make(chan error, 1)
	go func() {
		err := write(progressWriter{w, progress})
		w.CloseWithError(err)
		done <- err
	}()
	return r, func() error {
		r.CloseWithError(nil)
		if err := <-done; !errors.Is(err, io.ErrClosedPipe) {
			return err
		}
		return nil
	}
}

type progressWriter struct {
	w        io.Writer
	progress func()
}

func (p progressWriter) Write(b []byte) (int, error) {
	p.progress()
	return p.w.Write(b)
}

// backoff paces the attempts of one operation.
type backoff struct {
	client              *Client
	failures, throttles int
}

// wait pauses before another attempt, or returns cause if there should be none.
func (b *backoff) wait(ctx context.Context, cause error) error {
	cfg := &b.client.cfg
	attempts := b.failures + b.throttles
	switch kindOf(cause) {
	case transient:
		b.failures++
	case throttled:
		b.throttles++
	default:
		return cause
	}
	if b.failures > cfg.Retries || b.throttles > cfg.Retries*throttlePatience {
		return fmt.Errorf("%w (gave up after %d attempts)", cause, attempts+1)
	}
	pause := min(min(cfg.Backoff, maxBackoff)<<min(attempts, 20), maxBackoff)
	pause -= rand.N(pause/4 + 1)
	if e, ok := errors.AsType[*Error](cause); ok {
		pause = max(pause, min(e.hold, maxBackoff))
	}
	if cfg.Retrying != nil {
		cfg.Retrying(cause, pause)
	}
	return sleep(ctx, pause)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
