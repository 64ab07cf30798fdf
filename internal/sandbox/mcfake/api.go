package mcfake

import (
	"encoding/xml"
	"net/http"
	"strconv"
)

func (s *Server) apiRoutes() http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, op operation) {
		mux.Handle(pattern, s.handle(false, func(*request) operation { return op }))
	}
	const project = apiPrefix + "/projects/{project}"
	route("GET "+project+"/tunnel", operation{Route, []string{"service", "quotaName"}, s.findTunnel})
	route("GET "+project+"/tables/{table}", operation{Table, []string{"curr_schema", "extended"}, s.describeTable})
	route("POST "+project+"/instances", operation{DDL, nil, s.submit})
	route("GET "+project+"/instances/{id}", operation{Instance, []string{"taskstatus", "result"}, s.describeInstance})
	route("/", unsupported)
	mux.HandleFunc("GET "+apiPrefix+RowsPath, s.serveRows)
	mux.HandleFunc("POST "+apiPrefix+SQLPath, s.serveSQL)
	return mux
}

func (s *Server) findTunnel(r *request) (*reply, error) {
	if !r.query.Has("service") {
		return unsupported.run(r)
	}
	return newReply(http.StatusOK, "text/plain", []byte(s.tunnel.Addr)), nil
}

func (s *Server) describeTable(r *request) (*reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tables[r.table()]
	if t == nil {
		return nil, notFound(s.behaviour("missing-table"), "%s:Table not found - '%s.%s'", codeNoTable, s.opts.Project, r.table())
	}
	type schema struct {
		Format string `xml:"format,attr"`
		JSON   string `xml:",chardata"`
	}
	doc := struct {
		XMLName    xml.Name `xml:"Table"`
		Name       string
		ID         string `xml:"TableId"`
		Schema     schema
		Comment    string
		Owner      string
		Project    string
		SchemaName string `xml:",omitempty"`
		Type       string
	}{
		Name: t.name.table, ID: t.id, Schema: schema{"Json", t.definition(r.query.Has("extended"))}, Comment: t.comment,
		Owner: "ALIYUN$sandbox", Project: s.opts.Project, SchemaName: r.schema(), Type: "MANAGED_TABLE",
	}
	return xmlReply(http.StatusOK, doc), nil
}

// object is a JSON object on its way to a client.
type object = map[string]any

// definition is the JSON inside a table's XML. The extended form holds only
// what the plain one lacks.
func (t *table) definition(extended bool) string {
	var size, files int
	for _, p := range t.partitions {
		for _, b := range p.blocks {
			size, files = size+len(b.data), files+1
		}
	}
	if extended {
		reserved := object{
			"Transactional":  strconv.FormatBool(t.properties["transactional"] == "true"),
			"schema_version": strconv.Itoa(t.version),
		}
		if t.primaryKey != nil {
			reserved["PrimaryKey"] = t.primaryKey
		}
		return toJSON(object{"FileNum": files, "IsArchived": false, "PhysicalSize": size, "Reserved": toJSON(reserved)})
	}
	keys := describeColumns(t.keys)
	if t.auto != nil {
		source := t.columns[t.auto.column]
		keys[0]["hasGenerateExpression"] = true
		keys[0]["generateExpression"] = toJSON([]object{
			{"leafExprDesc": object{"reference": object{"name": source.name}, "type": source.typ.String()}},
			{"leafExprDesc": object{"constant": t.auto.unit, "type": "string"}},
			{"functionCall": object{"name": "trunc_time", "type": "string"}},
		})
	}
	return toJSON(object{
		"columns": describeColumns(t.columns), "partitionKeys": keys,
		"createTime": t.created.Unix(), "lastDDLTime": t.altered.Unix(), "lastModifiedTime": t.committed.Unix(),
		"lifecycle": t.lifecycle, "size": size, "isVirtualView": false,
	})
}

func describeColumns(columns []column) []object {
	list := make([]object, len(columns))
	for i, c := range columns {
		list[i] = object{"name": c.name, "type": c.typ.String(), "comment": c.comment, "label": "", "isNullable": !c.notNull}
	}
	return list
}
