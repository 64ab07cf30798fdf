package test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// An sdkJob is what a driver in interop/maxcompute reads from stdin. It creates
// and loads the tables, and then prints the rows of the downloads.
type sdkJob struct {
	Tables    []sdkTable    `json:"tables"`
	Downloads []sdkDownload `json:"downloads"`
}

type sdkTable struct {
	Name       string      `json:"name"`
	Columns    []sdkColumn `json:"columns"`
	DayOf      string      `json:"dayOf,omitempty"` // the column whose day is the partition dt
	PrimaryKey string      `json:"primaryKey,omitempty"`
	Rows       []string    `json:"rows,omitempty"`
}

type sdkDownload struct {
	Table     string `json:"table"`
	Partition string `json:"partition,omitempty"`
}

// TestAlibabaSDKs compares kmc-sink with the Java and Python SDKs, by way of the stand-in.
func TestAlibabaSDKs(t *testing.T) {
	installed := os.Getenv("KPIPE_INTEROP_MAXCOMPUTE")
	if installed == "" {
		t.Skip("make interop-maxcompute runs it")
	}
	days := []sdkColumn{sdkColumnOf("at", "timestamp", `"2019-04-16T23:59:59.999999999Z"`, `"2019-04-17T00:00:00Z"`, `"1969-12-31T23:59:59Z"`)}
	t.Run("java", func(t *testing.T) {
		t.Parallel()
		// With an empty hosts file Java looks no name up.
		compareWithSDK(newWorld(t, ""), javaTimes(), "java", "-Djdk.net.hosts.file="+os.DevNull, "-XX:TieredStopAtLevel=1",
			"-cp", filepath.Join(installed, "classes")+":"+filepath.Join(installed, "jars", "*"), "Driver")
	})
	t.Run("python", func(t *testing.T) {
		t.Parallel()
		compareWithSDK(newWorld(t, ""), days, filepath.Join(installed, "venv", "bin", "python"), filepath.Join(root, "interop", "maxcompute", "driver.py"))
	})
}

func compareWithSDK(w *world, times []sdkColumn, driver ...string) {
	types := sdkTable{Name: "sdk_types", Columns: everyType(), Rows: append(rowsOf(everyType()), nullRow(everyType()))}
	days := sdkTable{Name: "sdk_days", Columns: times, DayOf: "at", Rows: rowsOf(times)}
	empty := sdkTable{Name: "sdk_empty", Columns: types.Columns}
	keyed := sdkTable{Name: "sdk_keyed", Columns: []sdkColumn{sdkColumnOf("id", "bigint")}, PrimaryKey: "id"}
	job := sdkJob{Tables: []sdkTable{types, days, empty, keyed}}

	sinkRows(w, "our_types", types)
	sinkRows(w, "our_days", days, "--partition-by", "at")
	var wantDownloads []string
	for _, codec := range []string{"snappy", "zstd", "deflate", "none"} {
		partition := "ds=2019-04-16 09:00:00,codec=" + codec
		sinkRows(w, "our_parts", types, "--partition", partition, "--compression", codec)
		job.Downloads = append(job.Downloads, sdkDownload{"our_parts", partition})
		wantDownloads = append(wantDownloads, types.Rows...)
	}

	text, err := json.Marshal(job)
	w.must(err)
	w.must(os.WriteFile(w.path("job.json"), text, 0o666))
	downloaded := w.run(stage{args: driver, stdin: w.path("job.json")})
	sameRows(w, "the SDK's downloads", slices.Collect(strings.Lines(downloaded)), wantDownloads)

	rows := func(table string) []string {
		rows, err := w.maxCompute().Rows(table)
		w.must(err)
		return rows
	}
	sameRows(w, "our table", rows("our_types"), types.Rows)
	for _, name := range []string{"types", "days"} {
		sameRows(w, "the SDK's table of "+name, rows("sdk_"+name), rows("our_"+name))
		theirs, err := w.maxCompute().Describe("sdk_" + name)
		w.must(err)
		if ours, _ := w.maxCompute().Describe("our_" + name); ours != theirs {
			w.t.Errorf("our table is\n%s\nand the SDK's\n%s", ours, theirs)
		}
	}

	sinkRows(w, empty.Name, types)
	sameRows(w, "our rows in the SDK's table", rows(empty.Name), types.Rows)
	refused := w.start(words("kmc-sink --table %s", keyed.Name))
	if codes, _ := refused.wait(); !codesMatch("1", codes) || !strings.Contains(refused.stderr.String(), "primary key (id)") {
		w.t.Errorf("a Delta table gave exit %v and %s", codes, &refused.stderr)
	}
}

// sinkRows has kmc-sink load the rows of from, into a table with its columns.
func sinkRows(w *world, table string, from sdkTable, flags ...string) {
	args := append([]string{"kmc-sink", "--create", "--table", table}, flags...)
	for _, c := range from.Columns {
		args = append(args, "--column", c.Name+":"+c.Type)
	}
	w.must(os.WriteFile(w.path("rows.ndjson"), []byte(strings.Join(from.Rows, "\n")+"\n"), 0o666))
	w.run(stage{args: args, stdin: w.path("rows.ndjson")})
}

// rowsOf puts each column's nth value in the nth row, and NULL where it has no more.
func rowsOf(columns []sdkColumn) (rows []string) {
	for n := 0; slices.ContainsFunc(columns, func(c sdkColumn) bool { return n < len(c.values) }); n++ {
		rows = append(rows, rowOf(columns, n))
	}
	return rows
}

func nullRow(columns []sdkColumn) string { return rowOf(columns, len(rowsOf(columns))) }

func rowOf(columns []sdkColumn, n int) string {
	var members []string
	for _, c := range columns {
		value := "null"
		if n < len(c.values) {
			value = c.values[n]
		}
		members = append(members, fmt.Sprintf("%q:%s", c.Name, value))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func sameRows(w *world, what string, got, want []string) {
	w.t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		w.t.Fatalf("%s: %d rows, want %d", what, len(got), len(want))
	}
	decode := func(line string) (row map[string]any) {
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		w.must(decoder.Decode(&row))
		return row
	}
	for i := range want {
		gotRow, wantRow := decode(got[i]), decode(want[i])
		if len(gotRow) != len(wantRow) {
			w.t.Errorf("%s: row %d has %d columns, want %d", what, i+1, len(gotRow), len(wantRow))
		}
		for name, value := range wantRow {
			if canonical(gotRow[name]) != canonical(value) {
				w.t.Errorf("%s: row %d has %s = %.300s, want %.300s", what, i+1, name, fmt.Sprint(gotRow[name]), fmt.Sprint(value))
			}
		}
	}
}

// canonical prints a decoded JSON value so that only the order of members and the
// spelling of numbers are lost. The drivers wrap a floating-point number to give its width.
func canonical(value any) string {
	var parts []string
	switch v := value.(type) {
	case json.Number:
		exact, _ := new(big.Rat).SetString(v.String())
		return exact.String()
	case []any:
		for _, item := range v {
			parts = append(parts, canonical(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case map[string]any:
		for name, member := range v {
			if bits := map[string]int{"__float__": 32, "__double__": 64}[name]; bits > 0 {
				f, _ := member.(json.Number).Float64()
				return canonical(json.Number(strconv.FormatFloat(f, 'g', -1, bits)))
			}
			parts = append(parts, strconv.Quote(name)+":"+canonical(member))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	}
	return fmt.Sprintf("%#v", value)
}
