package mcfake

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
)

const (
	statusNormal   = "normal"
	statusClosed   = "closed"
	statusExpired  = "expired"
	statusCritical = "critical"
)

// laggingSessions is for how many sessions after DDL a tunnel that lags is behind.
const laggingSessions = 2

type upload struct {
	session
	overwrite bool
	version   int // of the table when the session began
	status    string
	closing   bool // the next status says that the commit is under way
	blocks    map[int]*block
}

func (s *Server) createUpload(r *request) (*reply, error) {
	create, createErr := r.flag("create_partition")
	overwrite, overwriteErr := r.flag("overwrite")
	s.mu.Lock()
	defer s.mu.Unlock()
	e, err := s.newSession(r)
	if err = cmp.Or(createErr, overwriteErr, err); err != nil {
		return nil, err
	}
	t := e.table
	if t.primaryKey != nil {
		return nil, refuse(http.StatusMethodNotAllowed, "MethodNotAllowed", "table %s has a primary key and takes only upserts", t.name)
	}
	if err := s.spend(t, Create, s.limits.Sessions); err != nil {
		return nil, err
	}
	if t.staleSessions > 0 {
		t.staleSessions--
		if s.is("tunnel-schema", "missing") {
			return nil, notFound("NoSuchSchema", "the tunnel does not know version %d of table %s yet", t.version, t.name)
		}
		if s.is("tunnel-schema", "stale") && t.staleColumns != nil {
			e.columns = t.staleColumns
		}
	}
	if e.partition() == nil {
		if !create {
			return nil, e.noPartition()
		}
		if err := t.addPartition(e.values, s.limits); err != nil {
			return nil, invalid("InvalidPartitionSpec", "%v", err)
		}
	}
	u := &upload{session: e, overwrite: overwrite, version: t.version, status: statusNormal, blocks: map[int]*block{}}
	s.uploads[u.id] = u
	return s.uploadReply(u), nil
}

func (s *Server) uploadReply(u *upload) *reply {
	status := u.status
	if u.closing && !s.is("closing", "off") {
		u.closing, status = false, s.behaviour("closing")
	}
	if u.status == statusClosed && s.is("committed-session", "normal") {
		status = statusNormal
	}
	doc := s.describeSession(&u.session, status)
	doc["UploadID"], doc["MaxFieldSize"], doc["UploadedBlockList"] = u.id, s.scalar(s.limits.CellBytes), s.describeBlocks(u)
	return jsonReply(http.StatusOK, doc)
}

func (s *Server) describeBlocks(u *upload) []object {
	blocks := []object{}
	for _, id := range slices.Sorted(maps.Keys(u.blocks)) {
		b := u.blocks[id]
		blocks = append(blocks, object{
			"BlockID": s.scalar(id), "RecordCount": s.scalar(b.rows), "RawSize": s.scalar(b.size), "Version": s.scalar(0),
			"FileName": fmt.Sprintf("%s_%d", u.id, id), "CreateTime": s.scalar(u.created.Unix()), "Date": u.created.UTC().Format(http.TimeFormat),
		})
	}
	return blocks
}

func (s *Server) blocksReply(u *upload) *reply {
	return jsonReply(http.StatusOK, object{"UploadedBlockList": s.describeBlocks(u)})
}

func (s *Server) commitReply(u *upload) *reply {
	switch s.behaviour("commit-reply") {
	case "session":
		return s.uploadReply(u)
	case "empty":
		return &reply{status: http.StatusOK}
	}
	return s.blocksReply(u)
}

func noUpload(id string) error { return notFound("NoSuchUpload", "upload %s does not exist", id) }

func (s *Server) findUpload(r *request) (*upload, error) {
	id := r.query.Get("uploadid")
	u := s.uploads[id]
	if u == nil {
		return nil, noUpload(id)
	}
	// Past its life, even a committed session no longer says what became of it.
	if s.now().Sub(u.created) >= sessionLife {
		u.status, u.closing = statusExpired, false
	}
	return u, s.checkResource(r, &u.session)
}

func (u *upload) conflict() error {
	return refuse(http.StatusConflict, "StatusConflict", "upload %s has expired, failed or been committed", u.id)
}

// checkOpen makes sure that an upload can still take blocks and a commit.
func (s *Server) checkOpen(u *upload) error {
	switch t := u.table; {
	case u.status != statusNormal:
		return u.conflict()
	case s.tables[t.name] != t, t.version != u.version && s.is("ddl-during-upload", "refused"):
		return refuse(http.StatusConflict, "TableModified", "table %s has changed since upload %s began", t.name, u.id)
	}
	return nil
}

func (s *Server) reloadUpload(r *request) (*reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u, err := s.findUpload(r)
	if err != nil {
		return nil, err
	}
	if u.status != statusClosed {
		return s.uploadReply(u), nil
	}
	switch s.behaviour("committed-session") {
	case "forgotten":
		return nil, noUpload(u.id)
	case "not-found":
		return &reply{status: http.StatusNotFound}, nil
	case "conflict":
		return nil, u.conflict()
	case "no-status":
		return s.blocksReply(u), nil
	case "expired":
		return s.uploadReply(&upload{session: u.session, status: statusExpired}), nil
	}
	return s.uploadReply(u), nil
}

func (s *Server) writeBlock(r *request) (*reply, error) {
	u, id, rules, err := s.startBlock(r)
	if err != nil {
		return nil, err
	}
	b := &block{columns: u.columns, encoding: r.Header.Get("Content-Encoding"), data: r.body, size: len(r.body)}
	if cap(b.data) > len(b.data)+len(b.data)/8 {
		b.data = bytes.Clone(b.data) // drop the slack of a body of unknown length
	}
	if err := b.check(rules); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkOpen(u); err != nil {
		return nil, err
	}
	if !r.discard {
		u.blocks[id] = b
	}
	return &reply{status: http.StatusOK}, nil
}

func (s *Server) startBlock(r *request) (u *upload, id int, rules rowRules, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if u, err = s.findUpload(r); err != nil {
		return nil, 0, rules, err
	}
	if id, err = strconv.Atoi(r.query.Get("blockid")); err != nil || id < 0 || id >= s.limits.SessionBlocks {
		return nil, 0, rules, invalid("InvalidBlockID", "blockid must be from 0 to %d", s.limits.SessionBlocks-1)
	}
	if r.Header.Get("Content-Type") != "application/octet-stream" {
		return nil, 0, rules, invalid("InvalidArgument", "Content-Type must be application/octet-stream")
	}
	if err := s.checkOpen(u); err != nil {
		return nil, 0, rules, err
	}
	rules = rowRules{limits: s.limits, finite: s.is("non-finite", "refused"), noBigintMin: s.is("bigint-min", "refused")}
	if u.table.auto != nil && u.table.auto.column >= 0 && s.is("auto-partition", "checked") {
		rules.auto, rules.partition = u.table.auto, u.values[0]
	}
	return u, id, rules, s.spend(u.table, Block, s.limits.Blocks)
}

func (s *Server) commitUpload(r *request) (*reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u, err := s.findUpload(r)
	if err != nil {
		return nil, err
	}
	if u.status == statusClosed && s.is("second-commit", "ok") {
		return s.commitReply(u), nil
	}
	if u.status == statusClosed && s.is("second-commit", "forgotten") {
		return nil, noUpload(u.id)
	}
	if err := s.checkOpen(u); err != nil {
		return nil, err
	}
	if err := s.spend(u.table, Commit, s.limits.Commits); err != nil {
		return nil, err
	}
	p := u.partition()
	if u.overwrite {
		p.blocks = nil
	}
	for _, id := range slices.Sorted(maps.Keys(u.blocks)) {
		p.blocks = append(p.blocks, u.blocks[id])
		u.blocks[id] = &block{rows: u.blocks[id].rows, size: u.blocks[id].size} // so that an overwrite frees the data
	}
	u.status, u.closing, u.table.committed = statusClosed, true, s.now()
	return s.commitReply(u), nil
}
