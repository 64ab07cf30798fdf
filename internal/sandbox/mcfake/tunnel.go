package mcfake

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (s *Server) tunnelRoutes() http.Handler {
	mux := http.NewServeMux()
	tables := s.handle(true, s.tunnelOperation)
	mux.Handle("/projects/{project}/tables/{table}", tables)
	mux.Handle("/projects/{project}/schemas/{schema}/tables/{table}", tables)
	mux.Handle("/", s.handle(true, func(*request) operation { return unsupported }))
	return mux
}

func (s *Server) tunnelOperation(r *request) operation {
	is := func(method, key string) bool { return r.Method == method && r.query.Has(key) }
	with := func(params ...string) []string { return append(params, "partition", "quotaName") }
	switch {
	case is(http.MethodPost, "uploads"):
		return operation{Create, with("uploads", "create_partition", "overwrite", "reload"), s.createUpload}
	case is(http.MethodPut, "uploadid"):
		return operation{Block, with("uploadid", "blockid"), s.writeBlock}
	case is(http.MethodGet, "uploadid"):
		return operation{Reload, with("uploadid", "getblockid", "reload", "create_partition"), s.reloadUpload}
	case is(http.MethodPost, "uploadid"):
		return operation{Commit, with("uploadid"), s.commitUpload}
	case is(http.MethodPost, "downloads"):
		return operation{Download, with("downloads", "asyncmode"), s.createDownload}
	case is(http.MethodGet, "data"):
		return operation{Data, with("data", "downloadid", "rowrange", "columns"), s.readRows}
	case is(http.MethodGet, "downloadid"):
		return operation{Download, with("downloadid"), s.reloadDownload}
	}
	return unsupported
}

// session is what uploads and downloads share.
type session struct {
	id      string
	table   *table
	values  []string // of the partition
	columns []column
	quota   string
	created time.Time
}

func (s *Server) newSession(r *request) (session, error) {
	t := s.tables[r.table()]
	if t == nil {
		return session{}, notFound("NoSuchTable", "table %s does not exist", r.table())
	}
	values, err := t.parseSpec(r.query.Get("partition"), s.limits)
	return session{s.newID(), t, values, t.columns, r.query.Get("quotaName"), s.now()}, err
}

func (e *session) partition() *partition { return e.table.partitions[e.table.spec(e.values)] }

func (e *session) noPartition() error {
	return notFound("NoSuchPartition", "table %s has no partition %s", e.table.name, e.table.spec(e.values))
}

// checkResource makes sure that a request names the session's table and partition.
func (s *Server) checkResource(r *request, e *session) error {
	if r.table() != e.table.name {
		return invalid("InvalidResourceSpec", "session %s is for table %s", e.id, e.table.name)
	}
	values, err := e.table.parseSpec(r.query.Get("partition"), s.limits)
	if err == nil && !slices.Equal(values, e.values) {
		return invalid("InvalidResourceSpec", "session %s is for partition %s", e.id, e.table.spec(e.values))
	}
	return err
}

// describeSession returns the members that the replies about uploads and downloads share.
func (s *Server) describeSession(e *session, status string) object {
	describe := func(columns []column, firstID int) []object {
		list := make([]object, len(columns))
		for i, c := range columns {
			list[i] = object{
				"name": c.name, "type": c.typ.String(), "nullable": s.scalar(!c.notNull), "comment": c.comment, "column_id": "", "default_value": "",
			}
			if s.is("column-id", "string") {
				list[i]["column_id"] = strconv.Itoa(firstID + i)
			} else if s.is("column-id", "number") {
				list[i]["column_id"] = firstID + i
			}
		}
		return list
	}
	if s.is("status-case", "upper") {
		status = strings.ToUpper(status)
	}
	return object{
		"Status": status, "QuotaName": e.quota,
		"Schema": object{"columns": describe(e.columns, 0), "partitionKeys": describe(e.table.keys, len(e.columns))},
	}
}

// flag reads a query parameter that must be true or false if it is there.
func (r *request) flag(name string) (bool, error) {
	value := r.query.Get(name)
	if r.query.Has(name) && value != "true" && value != "false" {
		return false, invalid("InvalidArgument", "%s must be true or false, not %q", name, value)
	}
	return value == "true", nil
}
