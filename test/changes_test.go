package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"kpipe/internal/delivery/filestore"
)

// A modelColumn has its type in kpipe and in PostgreSQL, and awkward values as JSON, which
// PostgreSQL reads too once they lose their quotes. Fractions of a second are milliseconds, which every format keeps.
type modelColumn struct {
	name, typ, sqlType string
	values             []string
}

var modelColumns = []modelColumn{
	{"id", "bigint", "bigint", []string{"1", "2", "3", "-9223372036854775808", "9007199254740993"}},
	{"code", "string", "text", []string{`""`, `"a"`, `"A"`, `"a "`, `"it's"`, `"1,2"`, `"中"`}},
	{"price", "decimal(30,6)", "numeric(30,6)", []string{"null", "0", "-0.000001", "1.5", "999999999999999999999999.999999", `"NaN"`}},
	{"at", "timestamp", "timestamp", []string{"null", `"1970-01-01T00:00:00"`, `"1969-12-31T23:59:59.999"`, `"1976-01-01T00:00:00"`, `"2609-10-23T08:53:20"`, `"9999-12-31T00:00:00"`, `"infinity"`}},
	{"seen", "timestamp_tz", "timestamptz", []string{"null", `"2019-04-16T20:00:00.25Z"`, `"2019-11-03T01:30:00-05:00"`, `"1900-01-01T00:00:00Z"`, `"-infinity"`}},
	{"day", "date", "date", []string{"null", `"1970-01-01"`, `"1969-12-31"`, `"2000-02-29"`, `"1000-01-01"`}},
	{"note", "string", "text", []string{"null", `""`, `"null"`, `"\\ '; --\n\"q\""`, `"😀"`, `"{\"a\":1}"`}},
	{"photo", "bytes", "bytea", []string{"null", `{"__base64__":""}`, `{"__base64__":"AP8nXA=="}`, `{"__base64__":"QUFBQQ=="}`}},
	{"sold", "boolean", "boolean", []string{"null", "true", "false"}},
}

// keyColumns is how many of the first columns are in some table's key.
const keyColumns = 2

// A modelTable is a source table. Its rows hold a value for each of modelColumns, and lie under their keys.
type modelTable struct {
	schema, name string
	key          []int
	rows         map[string][]string
}

func (m *modelTable) keyOf(row []string) (key string) {
	for _, i := range m.key {
		key += row[i] + "|"
	}
	return key
}

// A history is random changes to some tables, as change rows.
type history struct {
	random  *rand.Rand
	partial bool // an update may leave out columns that it does not change
	tables  []*modelTable
	lines   strings.Builder
}

func newHistory(seed uint64, changes int, partial bool) *history {
	h := &history{random: rand.New(rand.NewPCG(seed, 0)), partial: partial, tables: []*modelTable{
		{"public", "orders", []int{0}, map[string][]string{}},
		{"public", `order "lines"`, []int{0, 1}, map[string][]string{}},
		{"archive", "orders", []int{1}, map[string][]string{}},
	}}
	for range changes {
		h.change(h.tables[h.random.IntN(len(h.tables))])
	}
	return h
}

func (h *history) change(m *modelTable) {
	var row []string
	for _, c := range modelColumns {
		row = append(row, c.values[h.random.IntN(len(c.values))])
	}
	key := m.keyOf(row)
	old := m.rows[key]
	switch others := slices.Sorted(maps.Keys(m.rows)); {
	case old == nil && len(others) > 0 && h.random.IntN(3) == 0: // another row takes this key
		from := others[h.random.IntN(len(others))]
		h.write(m, "-U", m.rows[from], nil)
		h.write(m, "+U", row, nil)
		delete(m.rows, from)
	case old == nil:
		h.write(m, "+I", row, nil)
	case h.random.IntN(4) == 0:
		h.write(m, "-D", old, nil)
		delete(m.rows, key)
		return
	default:
		var unchanged []string
		for i := keyColumns; i < len(row); i++ {
			if h.random.IntN(3) == 0 {
				row[i] = old[i]
				if h.partial {
					unchanged = append(unchanged, modelColumns[i].name)
				}
			}
		}
		h.write(m, "-U", old, unchanged)
		h.write(m, "+U", row, unchanged)
	}
	m.rows[key] = row
}

func (h *history) write(m *modelTable, op string, row, unchanged []string) {
	line := map[string]any{"__op__": op, "__database__": "shop", "__table_schema__": m.schema, "__table__": m.name, "__unchanged__": unchanged}
	types := map[string]string{}
	var key []string
	for i, c := range modelColumns {
		types[c.name] = c.typ
		if slices.Contains(m.key, i) {
			key = append(key, c.name)
		}
		if !slices.Contains(unchanged, c.name) {
			line[c.name] = json.RawMessage(row[i])
		}
	}
	line["__primary_key__"], line["__types__"] = key, types
	_ = json.NewEncoder(&h.lines).Encode(line) // it fails only on a mistyped value above, and the tables then differ
}

// differences is SQL that prints each row that is only in the model, or only in the database.
func (h *history) differences() string {
	var names, definitions []string
	for _, c := range modelColumns {
		names, definitions = append(names, c.name), append(definitions, c.name+" "+c.sqlType)
	}
	script := "CREATE TEMP TABLE model (" + strings.Join(definitions, ", ") + ");\n"
	for _, m := range h.tables {
		script += "TRUNCATE model;\n"
		for _, row := range m.rows {
			var literals []string
			for _, text := range row {
				literals = append(literals, sqlLiteral(text))
			}
			script += "INSERT INTO model VALUES (" + strings.Join(literals, ", ") + ");\n"
		}
		table := fmt.Sprintf(`SELECT %s FROM %s."%s"`, strings.Join(names, ", "), m.schema, strings.ReplaceAll(m.name, `"`, `""`))
		script += fmt.Sprintf("SELECT 'missing', * FROM (TABLE model EXCEPT ALL %s) d;\nSELECT 'surplus', * FROM (%[1]s EXCEPT ALL TABLE model) d;\n", table)
	}
	return script
}

func sqlLiteral(text string) string {
	var content string
	var form struct {
		Base64 string `json:"__base64__"`
	}
	switch {
	case text == "null":
		return "NULL"
	case json.Unmarshal([]byte(text), &content) == nil:
		return sqlString(content)
	case json.Unmarshal([]byte(text), &form) == nil:
		return "decode('" + form.Base64 + "', 'base64')"
	}
	return text
}

// TestChangesLeaveTheTargetEqualToTheSource sends a random history through each format and Kafka into
// PostgreSQL: once undisturbed, and once with a job that is killed again and again.
func TestChangesLeaveTheTargetEqualToTheSource(t *testing.T) {
	t.Parallel()
	var declared []string
	for _, c := range modelColumns {
		declared = append(declared, c.name+":"+c.typ)
	}
	fields := " --fields " + strings.Join(declared, ",") // for the formats that cannot tell every type
	for i, c := range []struct {
		format, writerFlags, readerFlags string
		partial                          bool
	}{
		{"debezium_json", " --envelope", "", true}, {"debezium_json", "", fields, true}, {"ogg_json", "", fields, true},
		{"canal_json", "", "", false}, {"maxwell_json", "", fields, false},
		{"dataworks_json", "", fields, false}, {"dataworks_json", " --split-updates", fields, false},
	} {
		t.Run(c.format+c.writerFlags, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, clients()[i%len(clients())])
			w.postgres("test")
			h := newHistory(uint64(setting("KPIPE_CHAOS_SEED", 1)*100+i), 600, c.partial)
			w.must(os.WriteFile(w.path("history"), []byte(h.lines.String()), 0o666))
			write := words("kwrite --mode %s%s --topic-template %s{schema} --create-topic 3 --timezone +08:00", c.format, c.writerFlags, w.prefix)
			write.stdin = "history"
			w.run(write)
			job := func(database, readerFlags string) []stage {
				return []stage{
					words("kcat-read -t %spublic,%[1]sarchive --checkpoint %s.ckpt --wave-records 25 %s", w.prefix, database, readerFlags),
					words("kproj --format %s%s --with-schema --timezone +08:00 --output sql --create --pass-marks", c.format, c.readerFlags),
					words("psql -Xq -d %s", database), words("kjob confirm --checkpoint %s.ckpt", database),
				}
			}
			w.sql("test", "CREATE DATABASE killed")
			w.run(job("test", "")...)
			for kills := range 4 {
				w.killAfterAWave(job("killed", "--rate 300"), "killed.ckpt", kills)
			}
			w.run(job("killed", "")...)
			for _, database := range []string{"test", "killed"} {
				if rows := w.sql(database, h.differences()); rows != "" {
					t.Errorf("database %s differs from the model:\n%s", database, rows)
				}
			}
		})
	}
}

// killAfterAWave lets a job store something, and then kills one of its stages.
func (w *world) killAfterAWave(stages []stage, checkpoint string, victim int) {
	done := func() string {
		state, err := filestore.New(w.path(checkpoint)).Load(w.t.Context())
		w.must(err)
		if state == nil {
			return ""
		}
		return fmt.Sprint(state.Done.Offsets)
	}
	p, last := w.start(stages...), done()
	for range 2 { // the first change may be the start of a new checkpoint
		w.await("a wave", func() bool { return done() != last || !p.running() })
		last = done()
	}
	p.signalStage(victim+1, syscall.SIGKILL)
	_, err := p.closeAndWait()
	w.must(err)
}
