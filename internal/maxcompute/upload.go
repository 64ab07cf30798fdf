package maxcompute

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// UploadID is the only handle on an upload: no call lists them.
type UploadID struct {
	Partition string `json:"partition,omitempty"` // such as ds=20250304,region=id
	ID        string `json:"id"`
}

func (u UploadID) String() string {
	if u.Partition == "" {
		return "upload " + u.ID
	}
	return "upload " + u.ID + " of partition " + u.Partition
}

// Upload is a batch session: rows for one partition that appear together, at its commit.
type Upload struct {
	UploadID
	Columns      []Field
	MaxCellBytes int
}

type sessionJSON struct {
	UploadID          string
	Status            string
	MaxFieldSize      json.Number
	Schema            schemaJSON
	UploadedBlockList []struct{ BlockID, RecordCount json.Number }
}

func (c *Client) tunnelRequest(ctx context.Context, method string, u UploadID) (request, error) {
	tunnel, err := c.tunnelServer(ctx)
	name := c.cfg.Table
	req := request{server: tunnel, method: method, path: "/projects/" + name.Project, query: url.Values{}, header: http.Header{}}
	if name.Schema != "" {
		req.path += "/schemas/" + name.Schema
	}
	req.path += "/tables/" + name.Table
	for key, value := range map[string]string{"uploadid": u.ID, "partition": u.Partition, "quotaName": c.cfg.Quota} {
		if value != "" {
			req.query.Set(key, value)
		}
	}
	req.header.Set("X-Odps-Tunnel-Version", "5")
	req.header.Set("Odps-Tunnel-Date-Transform", "v1")
	if method != http.MethodGet {
		req.header.Set("Odps-Tunnel-Sdk-Support-Schema-Evolution", "true")
	}
	return req, err
}

func parseSession(rep reply) (s sessionJSON, err error) {
	if err := json.Unmarshal(rep.body, &s); err != nil {
		return s, fmt.Errorf("the tunnel's reply is not an upload; check the tunnel endpoint: %w", err)
	}
	s.Status = strings.ToUpper(s.Status)
	return s, nil
}

// StartUpload opens an upload that takes rows encoded for columns, and creates
// the partition if need be. With overwrite, its commit replaces the partition.
func (c *Client) StartUpload(ctx context.Context, partition string, columns []Field, overwrite bool) (*Upload, error) {
	req, err := c.tunnelRequest(ctx, http.MethodPost, UploadID{Partition: partition})
	if err != nil {
		return nil, err
	}
	req.limit = c.sessions
	req.query.Set("uploads", "")
	if partition != "" {
		req.query.Set("create_partition", "true")
	}
	if overwrite {
		req.query.Set("overwrite", "true")
	}
	for b := (backoff{client: c}); ; {
		rep, err := c.call(ctx, req)
		if err != nil {
			return nil, err
		}
		s, err := parseSession(rep)
		if err != nil {
			return nil, err
		}
		if s.UploadID == "" {
			return nil, errors.New("the tunnel's reply has no upload id; check the tunnel endpoint")
		}
		u := &Upload{UploadID: UploadID{partition, s.UploadID}, MaxCellBytes: MaxCellBytes}
		if n, err := s.MaxFieldSize.Int64(); err == nil && n > 0 {
			u.MaxCellBytes = int(n)
		}
		if u.Columns, err = parseColumns(s.Schema.Columns); err != nil {
			return nil, err
		}
		if Extends(u.Columns, columns) {
			return u, nil
		}
		if !Extends(columns, u.Columns) {
			return nil, errors.New("the table's columns were dropped, moved or retyped during the load")
		}
		// The tunnel learns of DDL late.
		if err := b.wait(ctx, fmt.Errorf("%w: the tunnel does not know the table's new columns", errNotYet)); err != nil {
			return nil, err
		}
	}
}

// PutBlock uploads a block. Sending a number again replaces its block, so a retry adds no row twice.
func (c *Client) PutBlock(ctx context.Context, u *Upload, number int, b Block, compression Compression) error {
	req, err := c.tunnelRequest(ctx, http.MethodPut, u.UploadID)
	if err != nil {
		return err
	}
	req.limit = c.blocks
	req.query.Set("blockid", strconv.Itoa(number))
	req.header.Set("Content-Type", "application/octet-stream")
	if compression != Uncompressed {
		req.header.Set("Content-Encoding", string(compression))
	}
	req.stream = func(w io.Writer) error { return b.write(w, u.Columns, compression) }
	_, err = c.call(ctx, req)
	return err
}

func (c *Client) reload(ctx context.Context, u UploadID) (sessionJSON, error) {
	req, err := c.tunnelRequest(ctx, http.MethodGet, u)
	if err != nil {
		return sessionJSON{}, err
	}
	rep, err := c.call(ctx, req)
	if err != nil {
		return sessionJSON{}, err
	}
	return parseSession(rep)
}

// Verify checks that an upload is open and holds exactly the blocks 0, 1, ...
// with the given numbers of rows. A commit takes whatever the service holds.
func (c *Client) Verify(ctx context.Context, u UploadID, rows []int64) error {
	s, err := c.reload(ctx, u)
	if err != nil {
		return err
	}
	if s.Status != "NORMAL" && s.Status != "UNKNOWN" {
		return fmt.Errorf("%w: it is %s", ErrStale, s.Status)
	}
	sent, held := map[string]string{}, map[string]string{}
	for i, n := range rows {
		sent[strconv.Itoa(i)] = strconv.FormatInt(n, 10)
	}
	for _, b := range s.UploadedBlockList {
		id := b.BlockID.String()
		if held[id] = b.RecordCount.String(); held[id] == "" { // the count is optional
			held[id] = sent[id]
		}
	}
	if !maps.Equal(sent, held) {
		return fmt.Errorf("%w: its %d blocks are not the %d that were sent", ErrStale, len(held), len(sent))
	}
	return nil
}

// ErrDoubt is wrapped by the error of an upload that the service no longer
// knows well enough to say whether its rows are in the table.
var ErrDoubt = errors.New("the service cannot say whether it was committed")

// Commit makes an upload's rows appear. A commit that fails or gets no answer
// is never taken for lost: the upload's status decides what happens next.
func (c *Client) Commit(ctx context.Context, u UploadID) error { return c.finish(ctx, u, true) }

// Finish commits an upload unless that was done already, perhaps by another process.
func (c *Client) Finish(ctx context.Context, u UploadID) error { return c.finish(ctx, u, false) }

func (c *Client) finish(ctx context.Context, u UploadID, open bool) error {
	req, err := c.tunnelRequest(ctx, http.MethodPost, u)
	if err != nil {
		return err
	}
	req.limit = c.commits
	for b := (backoff{client: c}); ; {
		cause := fmt.Errorf("%w: the commit is still under way", errNotYet)
		if open {
			rep, err := c.send(ctx, req)
			if err != nil {
				cause = err
			} else if s, err := parseSession(rep); err == nil && s.Status == "CLOSED" {
				return nil
			}
		}
		s, err := c.reload(ctx, u)
		if errors.Is(err, ErrStale) {
			return fmt.Errorf("%w: %w", ErrDoubt, err)
		} else if err != nil {
			return err
		}
		sent := open
		switch s.Status {
		case "CLOSED":
			return nil
		case "NORMAL", "UNKNOWN":
			if open = true; !sent {
				continue
			}
		case "CLOSING", "COMMITTING":
			open, cause = false, fmt.Errorf("%w: the commit is still under way", errNotYet)
		default:
			return fmt.Errorf("%w: it is %s", ErrDoubt, s.Status)
		}
		if err := b.wait(ctx, cause); err != nil {
			return err
		}
	}
}
