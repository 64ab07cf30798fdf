package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
)

var comparisons = []struct {
	name, title string
	run         func(*bench)
}{
	{"read", "Reading 240-byte values", func(b *bench) {
		b.standard()
		b.compareReads("events", b.records)
	}},
	{"read-zstd", "Reading zstd batches", func(b *bench) {
		b.standard()
		b.topic("zstd", "kwrite --compression zstd < events.in")
		b.compareReads("zstd", b.records)
		b.dropTopic("zstd")
	}},
	{"read-dense", "Reading zstd batches of values that hardly differ", func(b *bench) {
		b.standard()
		b.topic("dense", `kproj event_id "note='`+strings.Repeat("as usual ", 24)+`'" < events.ndjson | kwrite --compression zstd`)
		b.compareReads("dense", b.records)
		b.dropTopic("dense")
	}},
	{"read-large", "Reading 10 KB values, a fortieth as many", func(b *bench) {
		b.events("large", b.records/40, 10_000)
		b.topic("large", "kwrite < large.in")
		b.compareReads("large", b.records/40)
		b.dropTopic("large")
	}},
	{"project", "Projecting five columns", (*bench).compareProjections},
	{"formats", "Projecting five columns from Avro and Protobuf", (*bench).compareFormats},
	{"write", "Writing 240-byte values", func(b *bench) {
		b.events("events", b.records, 240)
		b.compareWrites("events", b.records)
	}},
	{"write-large", "Writing 10 KB values, a fortieth as many", func(b *bench) {
		b.events("large", b.records/40, 10_000)
		b.compareWrites("large", b.records/40)
	}},
	{"pipeline", "Reading, projecting and writing", (*bench).comparePipelines},
	{"load", "Loading the MaxCompute stand-in", (*bench).compareLoads},
	{"scale", "Ten times the records", (*bench).scale},
	{"start", "Reading one record", (*bench).start},
	// These come last: after a transaction the sandbox no longer keeps to a fetch's total limit.
	{"checkpoint", "The cost of a checkpoint in a pipeline", (*bench).checkpointSinks},
	{"checkpoint-file", "The cost of a checkpoint with --out-file", (*bench).checkpointFile},
}

const (
	// With these limits kcat's queue never fills, so it never backs off.
	kcatRead  = "kcat -b $KPIPE_BROKERS -C -e -q -X queued.min.messages=10000000 -X queued.max.messages.kbytes=2097151 -X fetch.wait.max.ms=10"
	kcatWrite = `kcat -b $KPIPE_BROKERS -P -K '\t' -X enable.idempotence=true -X partitioner=murmur2_random -X queue.buffering.max.messages=10000000 -t ${T}out`
	readBack  = kcatRead + ` -t ${T}out -f '%k\t%s\n'`

	columns    = "event_id user price desc=tag.desc region=tag.region"
	allColumns = "event_id user type price quantity paid tag items at note"
	jqColumns  = "{event_id,user,price,desc:.tag.desc,region:.tag.region}"
)

var clients = []string{"librdkafka", "go"}

func paths(paths ...string) func(string) []string {
	return func(line string) (cells []string) {
		for _, result := range gjson.GetMany(line, paths...) {
			cells = append(cells, result.String())
		}
		return cells
	}
}

var fiveColumns = paths("event_id", "user", "price", "desc", "region")

func keyAndColumns(line string) []string {
	key, value, _ := strings.Cut(line, "\t")
	return append(fiveColumns(value), key)
}

func (b *bench) compareReads(topic string, rows int) {
	all := []contender{{name: "`kcat -C -J`", command: kcatRead + " -J -t ${T}" + topic, cells: paths("partition", "offset", "ts", "key", "payload")}}
	for _, client := range clients {
		all = append(all, contender{
			name: "`kcat-read --client " + client + "`", command: "kcat-read --client " + client + " -t ${T}" + topic,
			cells: paths("__partition__", "__offset__", "__timestamp__", "__key__", "__value__"),
		})
	}
	b.compare(rows, nil, all...)
}

func (b *bench) compareProjections() {
	b.standard()
	all := []contender{{name: "`jq`", command: "jq -c '.__value__|" + jqColumns + "' events.ndjson", cells: fiveColumns}}
	if _, err := exec.LookPath("duckdb"); err == nil {
		// DuckDB is told the types, so that it need not sample the file or parse other fields.
		b.file("project.sql", `COPY (SELECT v.event_id, v.user, v.price, v.tag."desc", v.tag.region FROM (SELECT __value__ AS v FROM read_ndjson('events.ndjson',
			columns = {__value__: 'STRUCT(event_id BIGINT, "user" VARCHAR, price DOUBLE, tag STRUCT("desc" VARCHAR, region VARCHAR))'})))
			TO '/dev/stdout' (FORMAT json);`)
		all = append(all, contender{name: "`duckdb`", command: "duckdb < project.sql", cells: fiveColumns})
	}
	b.compare(b.records, nil, append(all, contender{name: "`kproj`", command: "kproj " + columns + " < events.ndjson", cells: fiveColumns})...)
}

func (b *bench) compareFormats() {
	b.standard()
	b.file("event.avsc", avroSchema)
	b.file("event.proto", protoSchema)
	all := []contender{{name: "`kproj`, JSON", command: "kproj " + columns + " < events.ndjson", cells: fiveColumns}}
	for _, f := range [][2]string{{"avro", "--avro-schema event.avsc"}, {"protobuf", "--proto event.proto --message Event"}} {
		b.topic(f[0], fmt.Sprintf("kwrite --mode %s %s < events.ndjson", f[0], f[1]))
		b.run(fmt.Sprintf("kcat-read --client go -t ${T}%s > %[1]s.ndjson", f[0]), nil)
		b.dropTopic(f[0])
		all = append(all, contender{name: "`kproj`, " + f[0], command: "kproj --format registry " + columns + " < " + f[0] + ".ndjson", cells: fiveColumns})
	}
	b.compare(b.records, nil, all...)
}

func (b *bench) compareWrites(name string, rows int) {
	whole := func(line string) []string { return []string{line} }
	all := []contender{{name: "`kcat -P`", command: kcatWrite + " -l " + name + ".tsv", result: readBack, cells: whole}}
	for _, client := range clients {
		all = append(all, contender{
			name: "`kwrite --client " + client + "`", command: "kwrite --client " + client + " -t ${T}out < " + name + ".in", result: readBack, cells: whole,
		})
	}
	b.compare(rows, func() { b.emptyTopic("out") }, all...)
}

func copyWith(client, flags string) string {
	return fmt.Sprintf("kcat-read --client %s -t ${T}events %s | kproj __key__ %s | kwrite --client %[1]s -t ${T}out %[2]s", client, flags, columns)
}

func (b *bench) comparePipelines() {
	b.standard()
	all := []contender{{
		name: "`kcat -C -J \\| jq \\| kcat -P`", result: readBack, cells: keyAndColumns,
		command: kcatRead + ` -J -t ${T}events | jq -r '.key+"\t"+(.payload|fromjson|` + jqColumns + `|tojson)' | ` + kcatWrite,
	}}
	for _, client := range clients {
		all = append(all, contender{name: "ours, `--client " + client + "`", command: copyWith(client, ""), result: readBack, cells: keyAndColumns})
	}
	b.compare(b.records, func() { b.emptyTopic("out") }, all...)
}

func (b *bench) emptyTables() {
	b.file("tables.sql", "DROP TABLE IF EXISTS slim; DROP TABLE IF EXISTS five; DROP TABLE IF EXISTS whole;"+
		"CREATE TABLE five (event_id BIGINT, `user` STRING, price DOUBLE, tag STRUCT<`desc`:STRING,region:STRING>);"+
		"CREATE TABLE slim (event_id BIGINT, `user` STRING, price DOUBLE, `desc` STRING, region STRING);"+
		"CREATE TABLE whole (event_id BIGINT, `user` STRING, `type` STRING, price DOUBLE, quantity INT, paid BOOLEAN,"+
		" tag STRUCT<`desc`:STRING,region:STRING>, items ARRAY<STRING>, `at` TIMESTAMP, note STRING);")
	b.run(`ksandbox sql "$(cat tables.sql)"`, nil)
}

func (b *bench) compareLoads() {
	b.standard()
	nested := paths("event_id", "user", "price", "tag.desc", "tag.region")
	b.compare(b.records, b.emptyTables,
		contender{name: "`kproj`, five columns", command: "kproj " + columns + " < events.ndjson", cells: fiveColumns},
		contender{
			name: "`kmc-sink`, the same five", command: "kmc-sink --table five --ignore-unknown < events.ndjson 2> /dev/null",
			result: "ksandbox rows five", cells: nested,
		},
		contender{name: "`kproj`, all ten fields", command: "kproj " + allColumns + " < events.ndjson", cells: nested},
		contender{
			name: "`kmc-sink`, all ten fields", command: "kmc-sink --table whole < events.ndjson",
			result: "ksandbox rows whole", cells: nested,
		})
}

// compareCheckpoint times a command without and with the flag.
func (b *bench) compareCheckpoint(name string, command func(flags string) string, result string, cells func(string) []string) {
	b.standard()
	fresh := func() {
		b.emptyTopic("out")
		b.emptyTables()
		for _, name := range []string{"ckpt", "out.ndjson"} {
			check(os.RemoveAll(filepath.Join(b.dir, name)))
		}
	}
	b.compare(b.records, fresh,
		contender{name, command(""), cells, result}, contender{"with `--checkpoint`", command("--checkpoint ckpt"), cells, result})
}

func (b *bench) checkpointSinks() {
	for _, client := range clients {
		b.compareCheckpoint("to Kafka, `--client "+client+"`", func(flags string) string { return copyWith(client, flags) }, readBack, keyAndColumns)
		fmt.Println()
	}
	b.compareCheckpoint("to the stand-in", func(flags string) string {
		return fmt.Sprintf("kcat-read --client go -t ${T}events %s | kproj %s | kmc-sink --table slim %[1]s", flags, columns)
	}, "ksandbox rows slim", fiveColumns)
}

// The file is synced afterwards, or only the run with a checkpoint would pay for the disk.
func (b *bench) checkpointFile() {
	b.compareCheckpoint("to a file, then `sync`", func(flags string) string {
		return "sh -c 'kcat-read --client go -t ${T}events -o out.ndjson " + flags + " && sync out.ndjson'"
	}, "cat out.ndjson", paths("__partition__", "__offset__", "__value__"))
}
