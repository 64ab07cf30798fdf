package maxcompute

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

// scripted answers requests in turn with a status such as "normal", an error
// such as "500 Code", "cut" or "stall". methods returns what was asked.
func scripted(t *testing.T, answers ...string) (c *Client, methods func() string) {
	var mu sync.Mutex
	var asked []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		answer := answers[min(len(asked), len(answers)-1)]
		asked = append(asked, r.Method)
		mu.Unlock()
		w.Header().Set("Connection", "close") // or net/http resends on its own
		var status int
		var code string
		switch n, _ := fmt.Sscan(answer, &status, &code); {
		case answer == "cut":
			panic(http.ErrAbortHandler)
		case answer == "stall":
			<-r.Context().Done()
		case n > 0:
			w.WriteHeader(status)
			must(fmt.Fprintf(w, `{"Code":%q}`, code))
		default:
			must(io.WriteString(w, `{"Status":"`+answer+`"}`))
		}
	}))
	t.Cleanup(server.Close)
	c = must(NewClient(Config{Endpoint: server.URL, Tunnel: server.URL, Table: TableName{"p", "", "t"}, Retries: 2, Timeout: time.Minute}))
	return c, func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(asked, " ")
	}
}

func TestADoubtfulCommitIsSettledByReloading(t *testing.T) {
	for name, c := range map[string]struct {
		answers       []string
		want, wantErr string
	}{
		"plain":                     {[]string{"closed"}, "POST", ""},
		"reply lost":                {[]string{"cut", "closed"}, "POST GET", ""},
		"request lost":              {[]string{"cut", "normal", "closed"}, "POST GET POST", ""},
		"second commit conflicts":   {[]string{"cut", "normal", "409 StatusConflict", "closed"}, "POST GET POST GET", ""},
		"slow":                      {[]string{"committing", "closing", "closed"}, "POST GET GET", ""},
		"expired":                   {[]string{"409 StatusConflict", "expired"}, "POST GET", "cannot say whether it was committed: it is EXPIRED"},
		"forgotten":                 {[]string{"cut", "404 NoSuchUpload"}, "POST GET", "cannot say whether it was committed: NoSuchUpload"},
		"refused":                   {[]string{"403 NoPermission", "normal"}, "POST GET", "NoPermission"},
		"refused with a 5xx status": {[]string{"500 NoPermission", "normal"}, "POST GET", "NoPermission"},
		"down":                      {[]string{"503"}, "POST GET GET GET", "gave up after 3 attempts"},
	} {
		t.Run(name, func(t *testing.T) {
			client, methods := scripted(t, c.answers...)
			err := errorText(client.Commit(t.Context(), UploadID{ID: "u"}))
			if !strings.Contains(err, c.wantErr) || (err == "") != (c.wantErr == "") {
				t.Errorf("got error %q, want %q", err, c.wantErr)
			}
			equal(t, "requests", methods(), c.want)
		})
	}
}

func TestThrottlingGetsMorePatienceThanFailure(t *testing.T) {
	client, methods := scripted(t, "400 FlowExceeded", "429", "400 SlotExceeded", "400 QPSExceeded", "normal")
	equal(t, "error", errorText(client.Verify(t.Context(), UploadID{ID: "u"}, nil)), "")
	equal(t, "requests", methods(), "GET GET GET GET GET")
}

func TestAStalledRequestEnds(t *testing.T) {
	client, _ := scripted(t, "stall")
	client.cfg.Timeout = 10 * time.Millisecond
	if _, err := client.Describe(t.Context()); !strings.Contains(errorText(err), "no progress for 10ms") {
		t.Errorf("got %v", err)
	}
}

func TestVerifyNoticesAMissingBlock(t *testing.T) {
	client, _ := scripted(t, "normal")
	if err := client.Verify(t.Context(), UploadID{ID: "u"}, []int64{3}); !errors.Is(err, ErrStale) {
		t.Errorf("got %v", err)
	}
}

func TestWindowNeverPassesMoreThanItsCount(t *testing.T) {
	w := window{Rate: Rate{2, time.Hour}}
	for range 2 {
		equal(t, "pause", w.try(time.Now()), 0)
	}
	equal(t, "pause while both run", w.try(time.Now().Add(2*time.Hour)), time.Hour)
	w.end()
	equal(t, "pause", w.try(w.ended[0].Add(time.Minute)), 59*time.Minute)
	equal(t, "pause", w.try(w.ended[0].Add(time.Hour)), 0)
}

func TestWidenedRowsEqualRowsEncodedWide(t *testing.T) {
	narrow := fields("s:struct<a:int>", "l:array<struct<t:timestamp,n:struct<b:string>>>")
	wide := fields("s:struct<a:int,z:string>", "l:array<struct<t:timestamp,n:struct<b:string,c:int>,d:float>>", "more:int")
	const at = "2025-03-04T05:06:07.5Z"
	old := encodeRows(narrow, [][]any{{[]any{1.0}, []any{nil, []any{at, []any{"x"}}}}, {nil, nil}})
	want := encodeRows(wide, [][]any{{[]any{1.0, nil}, []any{nil, []any{at, []any{"x", nil}, nil}}, nil}, {nil, nil, nil}})
	equal(t, "extends", Extends(wide, narrow) && !Extends(narrow, wide), true)
	equal(t, "records", string(widen(nil, old.Data, narrow, wide)), string(want.Data))
}

func TestParseType(t *testing.T) {
	for text, want := range map[string]string{
		"Decimal":                             "DECIMAL(54,18)",
		" map< long , array<decimal(9)> > ":   "MAP<BIGINT,ARRAY<DECIMAL(9,0)>>",
		"struct<`a``;b`:char(2),select:json>": "STRUCT<`a``;b`:CHAR(2),`select`:JSON>",
		"":                                    `type "": expected a type such as BIGINT, STRING, DECIMAL(18,2) or ARRAY<INT> at ""`,
		"decimal(4,5)":                        `type "decimal(4,5)": expected a scale from 0 to 4 at "5)"`,
		"int); drop table t":                  `type "int); drop table t": expected the end at "); drop table t"`,
		"array<int":                           `type "array<int": expected ">" at ""`,
	} {
		got, err := parseStoredType(text)
		if err != nil {
			equal(t, text, err.Error(), want)
		} else {
			equal(t, text, got.String(), want)
		}
	}
}

func TestTruncTime(t *testing.T) {
	for unit, want := range map[TimeUnit]string{
		Year: "2025 1959", Month: "2025-03 1959-12", Day: "2025-03-04 1959-12-31", Hour: "2025-03-04 05:00:00 1959-12-31 23:00:00",
	} {
		equal(t, string(unit), fmt.Sprintf("%s %s", unit.AppendPartition(nil, 1741064767), unit.AppendPartition(nil, -2e9)), want)
	}
}
