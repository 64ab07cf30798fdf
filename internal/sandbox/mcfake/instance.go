package mcfake

import (
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"net/http"
	"strings"
	"time"
)

// instance is a submitted statement.
type instance struct {
	id      string
	task    string
	started time.Time
	err     error
	pending func() error // the statement, while it has not run
}

type submission struct {
	XMLName xml.Name `xml:"Instance"`
	GUID    string   `xml:"Job>Guid"`
	Tasks   []struct {
		Name       string
		Query      string
		Properties []struct{ Name, Value string } `xml:"Config>Property"`
	} `xml:"Job>Tasks>SQL"`
}

func (s *Server) submit(r *request) (*reply, error) {
	if r.Header.Get("Content-Type") != "application/xml" {
		return nil, invalid("InvalidArgument", "Content-Type must be application/xml")
	}
	var job submission
	if err := xml.Unmarshal(r.body, &job); err != nil {
		return nil, invalid("InvalidArgument", "malformed instance: %v", err)
	}
	if len(job.Tasks) != 1 || job.Tasks[0].Name == "" {
		return nil, invalid("InvalidArgument", "an instance must hold one SQL task, with a name")
	}
	task := job.Tasks[0]
	var hints map[string]string
	for _, p := range task.Properties {
		if p.Name == "settings" && json.Unmarshal([]byte(p.Value), &hints) != nil {
			return nil, invalid("InvalidArgument", "settings must be a JSON object of strings")
		}
	}
	for hint := range hints {
		if !strings.HasPrefix(hint, "odps.") && !strings.HasPrefix(hint, "PYODPS_") { // the Python SDK adds notes about itself
			return nil, invalid("InvalidArgument", "unknown setting %q", hint)
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.guids[job.GUID]
	if in == nil {
		in = &instance{id: s.newID(), task: task.Name, started: s.now(), pending: func() error { return s.runTask(task.Query, hints) }}
		s.instances[in.id] = in
		if job.GUID != "" {
			s.guids[job.GUID] = in
		}
	}
	if !s.is("ddl", "slow") {
		in.finish()
	}
	rep := &reply{status: http.StatusCreated, header: http.Header{}}
	if s.is("ddl", "finished") {
		rep = s.instanceReply(in, true, true)
	}
	rep.header.Set("Location", "http://"+r.Host+r.URL.Path+"/"+in.id)
	return rep, nil
}

func (in *instance) finish() {
	if in.pending != nil {
		in.err, in.pending = in.pending(), nil
	}
}

func (s *Server) describeInstance(r *request) (*reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	in := s.instances[r.PathValue("id")]
	if in == nil {
		return nil, notFound("NoSuchObject", "instance %s does not exist", r.PathValue("id"))
	}
	defer in.finish() // a slow statement is seen running once
	result := r.query.Has("result")
	return s.instanceReply(in, result || r.query.Has("taskstatus"), result), nil
}

func (s *Server) instanceReply(in *instance, withTask, withResult bool) *reply {
	type result struct {
		Transform string `xml:",attr,omitempty"`
		Format    string `xml:",attr"`
		Text      string `xml:",chardata"`
	}
	type task struct {
		Type   string `xml:",attr"`
		Name   string
		Status string
		Result *result
	}
	doc := struct {
		XMLName xml.Name `xml:"Instance"`
		Status  string
		Tasks   []task `xml:"Tasks>Task"`
	}{Status: "Terminated"}
	if in.pending != nil {
		doc.Status = "Running"
	} else if withTask {
		t, text := task{Type: "SQL", Name: in.task, Status: "Success"}, ""
		if in.err != nil {
			t.Status, text = "Failed", in.err.Error()
		}
		if withResult && s.is("ddl-result", "text") {
			t.Result = &result{Format: "text", Text: text}
		} else if withResult {
			t.Result = &result{"Base64", "text", base64.StdEncoding.EncodeToString([]byte(text))}
		}
		doc.Tasks = []task{t}
	}
	rep := xmlReply(http.StatusOK, doc)
	rep.header.Set("x-odps-owner", owner)
	at := in.started.UTC().Format(http.TimeFormat) // a statement takes no time here
	rep.header.Set("x-odps-start-time", at)
	rep.header.Set("x-odps-end-time", at)
	return rep
}
