package test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// dirty is the answer for a value that is refused.
const dirty = "dirty"

// A valueCase is one line of testdata/values.txt, which explains the fields.
type valueCase struct {
	line                           int
	typ, column                    string
	input                          string
	want, wantOfSink, wantOfChains string
}

// A valueSet is the cases of one time zone. Each type is a column and each case a row, so one run takes them all.
type valueSet struct {
	columns []string // as NAME:TYPE
	cases   []valueCase
}

func readValueSets(t *testing.T) map[string]*valueSet {
	text, err := os.ReadFile(filepath.Join(root, "testdata", "values.txt"))
	if err != nil {
		t.Fatal(err)
	}
	sets := map[string]*valueSet{}
	var set *valueSet
	var typ, column string
	for i, line := range strings.Split(string(text), "\n") {
		switch word, rest, _ := strings.Cut(line, " "); word {
		case "", "#":
		case "zone":
			set = &valueSet{}
			sets[rest] = set
		case "type":
			typ, column = rest, fmt.Sprint("c", len(set.columns))
			set.columns = append(set.columns, column+":"+typ)
		default:
			f := append(regexp.MustCompile(` +\| +`).Split(line, -1), "", "")
			set.cases = append(set.cases, valueCase{i + 1, typ, column, f[0], f[1], cmp.Or(f[2], f[1]), cmp.Or(f[3], f[1])})
		}
	}
	return sets
}

// timeFormat matches a unit or a pattern. A later stage declares none, since the first has applied it.
var timeFormat = regexp.MustCompile(`(date|timestamp_ntz|timestamp_tz|string|bigint)\([^)]*\)`)

// TestEveryProgramGivesAValueOneMeaning takes each value through kproj, kwrite and kmc-sink, alone and chained.
func TestEveryProgramGivesAValueOneMeaning(t *testing.T) {
	t.Parallel()
	for zone, set := range readValueSets(t) {
		t.Run(zone, func(t *testing.T) {
			t.Parallel()
			r := valueRun{newWorld(t, ""), strings.TrimPrefix(zone, "none")}
			var rows strings.Builder
			for _, c := range set.cases {
				fmt.Fprintf(&rows, `{"line":%d,"%s":%s}`+"\n", c.line, c.column, c.input)
			}
			first := append([]string{"line:int"}, set.columns...)
			var later []string
			for _, column := range first {
				later = append(later, timeFormat.ReplaceAllString(column, "$1"))
			}
			common := func(c valueCase) string { return c.want }
			chained := func(c valueCase) string { return c.wantOfChains }

			projected := r.kproj(rows.String(), first)
			written := r.kwrite("alone", rows.String(), first)
			set.check(t, "kproj", projected, common)
			set.check(t, "kwrite", written, common)
			set.check(t, "kmc-sink", r.kmcSink("alone", rows.String(), first), func(c valueCase) string { return c.wantOfSink })

			rewritten := r.kwrite("chained", projected, later)
			set.check(t, "kproj | kwrite", rewritten, common)
			set.check(t, "kwrite, kcat-read | kproj", r.kproj(written, later), common)
			set.check(t, "kproj | kmc-sink", r.kmcSink("projected", projected, later), chained)
			set.check(t, "kproj | kwrite, kcat-read | kmc-sink", r.kmcSink("rewritten", rewritten, later), chained)
		})
	}
}

// A valueRun runs the programs in one time zone. Each method returns the rows that were not dirty.
type valueRun struct {
	*world
	zone string
}

func (r valueRun) convert(rows string, args ...string) string {
	r.must(os.WriteFile(r.path("in"), []byte(rows), 0o666))
	return r.run(stage{args: append([]string{"env", "KPIPE_TIMEZONE=" + r.zone}, append(args, "--max-errors", "unlimited")...), stdin: "in"})
}

func (r valueRun) kproj(rows string, columns []string) string {
	return r.convert(rows, append([]string{"kproj"}, columns...)...)
}

func (r valueRun) kwrite(topic, rows string, columns []string) string {
	r.convert(rows, "kwrite", "-t", r.prefix+topic, "--create-topic", "1", "--mode", "json", "--fields", strings.Join(columns, ","))
	return r.run(words("kcat-read -t %s", r.prefix+topic))
}

func (r valueRun) kmcSink(table, rows string, columns []string) string {
	args := []string{"kmc-sink", "--table", table, "--create"}
	for _, column := range columns {
		args = append(args, "--column", column)
	}
	r.convert(rows, args...)
	return r.run(words("ksandbox rows %s", table))
}

func (s *valueSet) check(t *testing.T, route, output string, want func(valueCase) string) {
	t.Helper()
	rows := map[string]map[string]json.RawMessage{}
	for line := range strings.Lines(output) {
		var row map[string]json.RawMessage
		err := json.Unmarshal([]byte(line), &row)
		if err == nil && row["__value__"] != nil {
			err = json.Unmarshal(row["__value__"], &row)
		}
		if err != nil {
			t.Fatalf("%s wrote %s: %v", route, line, err)
		}
		rows[string(row["line"])] = row
	}
	for _, c := range s.cases {
		got := dirty
		if row, kept := rows[fmt.Sprint(c.line)]; kept {
			got = respell(c.typ, string(row[c.column]))
		}
		if got != want(c) {
			t.Errorf("values.txt:%d: %s: %s as %s is %s, want %s", c.line, route, c.input, c.typ, got, want(c))
		}
	}
}

// respell undoes two choices of spelling: kwrite writes an instant with the zone's offset, and
// ksandbox prints bytes that are UTF-8 as a string.
func respell(typ, text string) string {
	var content string
	if text[0] != '"' || json.Unmarshal([]byte(text), &content) != nil {
		return text
	}
	if typ == "binary" {
		return `{"__base64__":"` + base64.StdEncoding.EncodeToString([]byte(content)) + `"}`
	}
	if at, err := time.Parse(time.RFC3339Nano, content); err == nil && strings.HasPrefix(typ, "timestamp_tz") {
		return `"` + at.UTC().Format(time.RFC3339Nano) + `"`
	}
	return text
}
