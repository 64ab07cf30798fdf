package mcfake

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"kpipe/internal/testenv"
)

// The vectors are output of Alibaba's Go SDK.
func readVectors(t *testing.T, name string, into any) {
	t.Helper()
	data, err := os.ReadFile(testenv.Data(t, "maxcompute/vectors/"+name))
	must(t, err)
	decodeJSON(t, data, into)
}

func decodeJSON(t *testing.T, data []byte, into any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	must(t, decoder.Decode(into))
}

func TestDecodesTheSDKsRecords(t *testing.T) {
	var vectors struct {
		Cases []struct {
			Name    string
			Columns []struct{ Name, Type string }
			Rows    [][]any
			Body    string `json:"body_hex"`
		}
	}
	readVectors(t, "records.json", &vectors)
	for _, c := range vectors.Cases {
		t.Run(c.Name, func(t *testing.T) {
			var columns []string
			for _, col := range c.Columns {
				columns = append(columns, col.Name+" "+col.Type)
			}
			// Struct fields there are named inner, key and value.
			ddl := strings.ReplaceAll("CREATE TABLE t ("+strings.Join(columns, ",")+")", "inner:", "`inner`:")
			g, body := newRig(t, Options{}, ddl), unhex(t, c.Body)
			must(t, g.Behave("bigint-min=allowed")) // this SDK does not check it
			g.load("", "", body)
			rows, err := g.Rows("t")
			must(t, err)
			if len(rows) != len(c.Rows) {
				t.Fatalf("%d rows, want %d", len(rows), len(c.Rows))
			}
			rowType := &dataType{kind: kindStruct, fields: g.tables[newTableName("", "t")].columns}
			for i, line := range rows {
				var got any
				decodeJSON(t, []byte(line), &got)
				if want := expected(t, rowType, c.Rows[i]); !reflect.DeepEqual(got, want) {
					t.Errorf("row %d:\n got %v\nwant %v", i, got, want)
				}
			}
			if len(rows) > 0 && !bytes.Equal(g.download(0, len(rows), "").body, body) {
				t.Error("the download differs from the SDK's bytes")
			}
			for i := range body {
				flipped := bytes.Clone(body)
				flipped[i] ^= 1
				cutErr := checkStream(body[:i], rowType.fields)
				flipErr := checkStream(flipped, rowType.fields)
				// Null flags are outside the checksum, but flipping one shifts what follows.
				if cutErr == nil || flipErr == nil {
					t.Errorf("byte %d: cutting gives %v, flipping %v", i, cutErr, flipErr)
				}
			}
		})
	}
}

// expected turns a value of the vectors into its decoded form in a row.
func expected(t *testing.T, typ *dataType, v any) any {
	text, _ := v.(string)
	items, _ := v.([]any)
	members := map[string]any{}
	switch {
	case v == nil:
	case typ.kind == kindBigint, typ.kind == kindDecimal:
		return json.Number(text)
	case typ.kind == kindFloat, typ.kind == kindDouble:
		if name, ok := map[string]string{"NaN": "NaN", "+Inf": "Infinity", "-Inf": "-Infinity"}[text]; ok {
			return name
		}
		if digits, exponent, ok := strings.Cut(text, "e"); ok {
			n, err := strconv.Atoi(exponent)
			must(t, err)
			text = fmt.Sprintf("%se%+d", digits, n)
		}
		return json.Number(text)
	case typ.kind == kindBinary:
		if b := unhex(t, text); !utf8.Valid(b) {
			return map[string]any{"__base64__": base64.StdEncoding.EncodeToString(b)}
		}
		return string(unhex(t, text))
	case typ.kind == kindJSON:
		v = nil
		decodeJSON(t, []byte(text), &v)
	case typ.kind == kindDatetime, typ.kind == kindTimestamp:
		at, err := time.Parse(time.RFC3339Nano, text)
		must(t, err)
		return at.UTC().Format(time.RFC3339Nano)
	case typ.kind == kindArray:
		for i := range items {
			items[i] = expected(t, typ.elem, items[i])
		}
	case typ.kind == kindMap:
		for _, pair := range items {
			members[fmt.Sprint(pair.([]any)[0])] = expected(t, typ.elem, pair.([]any)[1])
		}
		return members
	case typ.kind == kindStruct:
		for i, f := range typ.fields {
			members[f.name] = expected(t, f.typ, items[i])
		}
		return members
	}
	return v
}

func TestAcceptsTheSDKsSignaturesAndNoOthers(t *testing.T) {
	var vectors struct {
		Cases []struct {
			Name, Region, Method, Endpoint, URL, Authorization string
			ID                                                 string `json:"access_id"`
			Key                                                string `json:"access_key"`
			Token                                              string `json:"sts_token"`
			Canonical                                          string `json:"canonical_string"`
			Time                                               time.Time
			Headers                                            map[string]string
		}
	}
	readVectors(t, "signing.json", &vectors)
	for _, c := range vectors.Cases {
		t.Run(c.Name, func(t *testing.T) {
			g := newRig(t, Options{AccessID: c.ID, AccessKey: c.Key, Token: c.Token, Region: c.Region, Now: func() time.Time { return c.Time }}, "")
			hr := httptest.NewRequest(c.Method, c.URL, nil)
			for name, value := range c.Headers {
				hr.Header.Set(name, value)
			}
			hr.Header.Set("Authorization", c.Authorization)
			hr.Header.Set("authorization-sts-token", c.Token)
			r := &request{Request: hr, tunnel: !strings.HasSuffix(c.Endpoint, apiPrefix), query: hr.URL.Query()}
			if got := stringToSign(r); got != c.Canonical {
				t.Fatalf("signs %q, want %q", got, c.Canonical)
			}
			must(t, g.authenticate(r))
			r.query.Set("extra", "1")
			if g.authenticate(r) == nil {
				t.Error("a changed request was accepted")
			}
		})
	}
}

type exchange struct {
	Name  string
	Steps []struct {
		Server  string
		Request struct {
			Method, Path, Query, Body string
			Hex                       string `json:"body_hex"`
			Headers                   map[string]string
		}
		Response struct {
			Status  int
			Headers map[string]string
			Body    string
			Hex     string `json:"body_hex"`
		} `json:"scripted_response"`
	}
}

func TestServesTheSDKsRecordedRequests(t *testing.T) {
	var vectors struct {
		ID        string `json:"access_id"`
		Key       string `json:"access_key"`
		Exchanges []exchange
	}
	readVectors(t, "exchanges.json", &vectors)
	const (
		events = "CREATE TABLE raw.events (id BIGINT, ts TIMESTAMP, item STRUCT<sku:STRING,tags:ARRAY<STRING>>) " +
			"AUTO PARTITIONED BY (trunc_time(ts, 'day') AS dt) LIFECYCLE 30"
		people = " (id BIGINT, name STRING) PARTITIONED BY (ds STRING);"
		rowsA  = `{"id":1,"name":"a","ds":"%[1]s"} {"id":-2,"name":null,"ds":"%[1]s"}`
	)
	// What each exchange needs beforehand, and the definition or rows that a table has after it.
	scenes := map[string]struct{ ddl, table, definition, rows string }{
		"get_table": {ddl: events},
		"create_table_auto_partition": {table: "raw.events",
			definition: "id bigint, ts timestamp, item struct<sku:string,tags:array<string>>; partitioned by dt string = trunc_time(ts, day); lifecycle 30"},
		"create_table_static_partition": {table: "orders",
			definition: "id bigint, amount decimal(18,2), attrs map<string,string>; partitioned by ds string, region string; table.format.version=2"},
		"add_columns":             {"CREATE TABLE raw.events (id BIGINT)", "raw.events", "id bigint, note string, extra array<struct<k:string,v:int>>", ""},
		"change_column_type":      {"CREATE TABLE raw.events (qty INT)", "raw.events", "qty bigint", ""},
		"add_struct_field":        {"CREATE TABLE raw.events (extra ARRAY<STRUCT<k:STRING>>)", "raw.events", "extra array<struct<k:string,w:double>>", ""},
		"add_partition_after_409": {ddl: "CREATE TABLE orders (id BIGINT) PARTITIONED BY (ds STRING, region STRING)"},
		"batch_upload":            {table: "people", rows: fmt.Sprintf(rowsA, "20250304") + ` {"id":3,"name":"ü","ds":"20250304"}`},
		"batch_overwrite_schema_quota": {table: "raw.people", rows: fmt.Sprintf(rowsA, "2025-03-04 05:00:00"),
			ddl: "CREATE TABLE raw.people" + people + "ALTER TABLE raw.people ADD PARTITION (ds='2025-03-04 05:00:00')"},
		"batch_missing_partition": {ddl: "CREATE TABLE people" + people},
	}
	for _, e := range vectors.Exchanges {
		t.Run(e.Name, func(t *testing.T) {
			scene := scenes[e.Name]
			recorded, err := http.ParseTime(e.Steps[0].Request.Headers["date"])
			must(t, err)
			g := newRig(t, Options{Project: "demo", AccessID: vectors.ID, AccessKey: vectors.Key, Token: "FAKE/sts+token==", Now: func() time.Time { return recorded }},
				cmp.Or(scene.ddl, "CREATE TABLE people"+people+"ALTER TABLE people ADD PARTITION (ds='20250304')"))
			must(t, g.Behave("types=on", "evolution=on"))
			// The recording's replies were scripted, in these forms.
			must(t, g.Behave("missing-table=NoSuchObject", "commit-reply=session", "closing=off", "column-id=string"))
			ids := map[string]string{} // ours, by the recording's
			switch e.Name {
			case "add_partition_after_409":
				must(t, g.Inject(Fault{On: DDL, Do: Throttle}))
			case "batch_reattach":
				ids = g.replay(named(vectors.Exchanges, "batch_upload"), ids)
			case "download", "download_deflate":
				g.replay(named(vectors.Exchanges, "batch_upload"), ids)
			}
			g.replay(e, ids)
			if got, _ := g.Describe(scene.table); scene.definition != "" && got != scene.definition {
				t.Errorf("the table is %s, want %s", got, scene.definition)
			}
			if got, _ := g.Rows(scene.table); strings.Join(got, " ") != scene.rows {
				t.Errorf("the rows are %s, want %s", got, scene.rows)
			}
		})
	}
}

func named(exchanges []exchange, name string) exchange {
	for _, e := range exchanges {
		if e.Name == name {
			return e
		}
	}
	return exchange{}
}

// replay sends each request as recorded. Only one that names an id is signed again, with ours.
func (g rig) replay(e exchange, ids map[string]string) map[string]string {
	for i, step := range e.Steps {
		q, want := step.Request, step.Response
		host := map[string]string{"api": g.api.Addr, "tunnel": g.tunnel.Addr}[step.Server]
		original := "http://" + host + q.Path + "?" + q.Query
		target := original
		for theirs, ours := range ids {
			target = strings.ReplaceAll(target, theirs, ours)
		}
		r, err := http.NewRequest(q.Method, target, bytes.NewReader(append(unhex(g.t, q.Hex), q.Body...)))
		must(g.t, err)
		for name, value := range q.Headers {
			r.Header.Set(name, value)
		}
		if q.Headers["transfer-encoding"] == "chunked" {
			r.ContentLength = -1
		}
		if target != original {
			g.sign(r)
		}
		got := send(r)
		if strings.HasSuffix(q.Path, "/streams") {
			g.want("MethodNotAllowed", got)
			continue
		}
		if got.status != want.Status || got.header.Get("x-odps-request-id") == "" {
			g.t.Fatalf("step %d: got %d %s, want %d and a request id", i+1, got.status, got.body, want.Status)
		}
		var scripted answer
		_ = json.Unmarshal([]byte(want.Body), &scripted.fields) // not every reply is JSON
		location := got.header.Get("Location")
		for theirs, ours := range map[string]string{
			scripted.fields.UploadID: got.fields.UploadID, scripted.fields.DownloadID: got.fields.DownloadID,
			want.Headers["location"][strings.LastIndex(want.Headers["location"], "/")+1:]: location[strings.LastIndex(location, "/")+1:],
		} {
			if theirs != "" {
				ids[theirs] = ours
			}
		}
		g.compare(got, want.Body, unhex(g.t, want.Hex), want.Headers["content-encoding"])
	}
	return ids
}

// includes reports whether two JSON values are equal, but for further members in the objects of the first.
func includes(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		members, ok := got.(map[string]any)
		for name, value := range want {
			ok = ok && includes(members[name], value)
		}
		return ok
	case []any:
		items, ok := got.([]any)
		return ok && slices.EqualFunc(items, want, includes)
	}
	return got == want
}

// compare checks a reply against what the SDK was shown to accept.
func (g rig) compare(got answer, body string, stream []byte, encoding string) {
	g.t.Helper()
	plain := func(data []byte) []byte {
		r, err := (&block{encoding: encoding, data: data}).open()
		must(g.t, err)
		data, err = io.ReadAll(r)
		must(g.t, err)
		return data
	}
	if len(stream) > 0 && (got.header.Get("Content-Encoding") != encoding || !bytes.Equal(plain(got.body), plain(stream))) {
		g.t.Errorf("got the stream %x, want %x", got.body, stream)
	}
	var ours, theirs map[string]any
	if json.Unmarshal([]byte(body), &theirs) == nil {
		must(g.t, json.Unmarshal(got.body, &ours))
		for _, name := range []string{"Code", "Status", "Schema", "MaxFieldSize", "UploadedBlockList"} {
			if theirs[name] != nil && !includes(ours[name], theirs[name]) {
				g.t.Errorf("%s is %v, want %v", name, ours[name], theirs[name])
			}
		}
	}
	for _, part := range []string{"<Code>NoSuchObject</Code>", "<Status>Success</Status>", "<Status>Failed</Status>", `Transform="Base64"`, "<SchemaName>raw</SchemaName>"} {
		if strings.Contains(body, part) && !bytes.Contains(got.body, []byte(part)) {
			g.t.Errorf("%s lacks %s", got.body, part)
		}
	}
	for _, span := range [][2]string{{"&#34;columns&#34;", "]"}, {"&#34;partitionKeys&#34;", ",&#34;size"}} {
		if _, rest, ok := strings.Cut(body, span[0]); ok {
			if part, _, _ := strings.Cut(rest, span[1]); !bytes.Contains(got.body, []byte(span[0]+part)) {
				g.t.Errorf("%s lacks %s", got.body, part)
			}
		}
	}
}
