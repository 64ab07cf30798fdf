package test

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kpipe/internal/sandbox/broker"
	"kpipe/internal/testenv/apache"
)

// debeziumColumns has the common types of PostgreSQL, and how kproj is told each where there is no envelope.
var debeziumColumns = []struct{ name, sqlType, declared, usual, awkward string }{
	{"small", "smallint", "smallint", "1", "-32768"},
	{"whole", "integer", "int", "2", "2147483647"},
	{"big", "bigint", "bigint", "3", "-9223372036854775808"},
	{"single", "real", "float", "0.1", "'NaN'"},
	{"wide", "double precision", "double", "1e300", "'-Infinity'"},
	{"price", "numeric(20,4)", "decimal(20,4)", "-1.5", "9999999999999999.9999"},
	{"rate", "numeric", "decimal", "1.25", "123456789012345678901234567890.000000001"},
	{"sold", "boolean", "boolean", "true", "false"},
	{"code", "char(3)", "string", "'abc'", "''"},
	{"title", "varchar(20)", "string", "'tea'", `E'\\ '' "中😀\n'`},
	{"body", "text", "string", "'short'", "''"},
	{"photo", "bytea", "bytes", `'\x00ff'`, "''"},
	{"day", "date", "date", "'2019-04-16'", "'infinity'"},
	{"first_day", "date", "date", "'1969-12-31'", "'-infinity'"},
	{"clock", "time", "time", "'14:30:00.000001'", "'00:00:00'"},
	{"clock3", "time(3)", "time(millis)", "'14:30:00.25'", "'23:59:59.999'"},
	{"at", "timestamp", "timestamp(micros)", "'1976-01-01 00:00:00.000001'", "'infinity'"},
	{"at3", "timestamp(3)", "timestamp(millis)", "'2609-10-23 08:53:20.5'", "'-infinity'"},
	{"since", "timestamp", "timestamp(micros)", "'0001-01-01 00:00:00'", "'-infinity'"},
	{"until3", "timestamp(3)", "timestamp(millis)", "'9999-12-31 23:59:59.999'", "'infinity'"},
	{"seen", "timestamptz", "timestamp_tz", "'2019-04-16 10:00:00.123456+08'", "'infinity'"},
	{"token", "uuid", "string", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "'00000000-0000-0000-0000-000000000000'"},
	{"address", "inet", "string", "'192.0.2.1/24'", "'::1'"},
	{"mood", "mood", "string", "'glad'", "'sad'"},
	{"span", "interval", "string", "'1 year 2 months 3 days 04:05:06.78'", "'-1 day'"},
	{"doc", "jsonb", "json", `'{"a": [1.50, null]}'`, `'"text"'`},
	{"tags", "text[]", "array<string>", `'{a,"b c"}'`, `ARRAY[NULL, 'NULL', '', E'"\\,{}']`},
	{"counts", "integer[]", "array<int>", "'{1,2}'", "'{}'"},
	{"tokens", "uuid[]", "array<string>", "'{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}'", "'{}'"},
}

// debeziumSchema has the same table under each replica identity, and one with a key of two columns.
func debeziumSchema() string {
	columns := "id integer PRIMARY KEY"
	for _, c := range debeziumColumns {
		columns += ", " + c.name + " " + c.sqlType
	}
	return fmt.Sprintf(`CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE SCHEMA old;
		CREATE TABLE items (%s); CREATE TABLE old.items (%[1]s); ALTER TABLE old.items REPLICA IDENTITY FULL;
		CREATE TABLE lines (a integer, b text, n integer NOT NULL, PRIMARY KEY (a, b));`, columns)
}

// debeziumChanges returns what happens to each table of items before Debezium starts, and after.
func debeziumChanges() (early, late string) {
	var usual, awkward string
	for _, c := range debeziumColumns {
		usual, awkward = usual+", "+c.usual, awkward+", "+c.awkward
	}
	// Values this large, which do not compress, are stored apart, and are not logged again unless they change.
	const large = `body = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 400) i),
		photo = (SELECT string_agg(sha256(i::text::bytea), '') FROM generate_series(1, 400) i),
		doc = (SELECT jsonb_agg(md5(i::text)) FROM generate_series(1, 400) i),
		tags = (SELECT array_agg(md5(i::text)) FROM generate_series(1, 400) i),
		counts = (SELECT array_agg(hashtext(i::text)) FROM generate_series(1, 3000) i),
		tokens = (SELECT array_agg(md5(i::text)::uuid) FROM generate_series(1, 800) i)`
	for _, table := range []string{"items", "old.items"} {
		early += fmt.Sprintf("INSERT INTO %s VALUES (1%s), (2%s);\n", table, usual, awkward)
		late += fmt.Sprintf(`INSERT INTO %s VALUES (3%s), (4%s), (5%[2]s), (6%[2]s), (7%[2]s); INSERT INTO %[1]s (id) VALUES (8);
			UPDATE %[1]s SET %[4]s WHERE id = 5; UPDATE %[1]s SET whole = 50, title = NULL WHERE id = 5;
			UPDATE %[1]s SET id = 60 WHERE id = 6; DELETE FROM %[1]s WHERE id = 7;`, table, usual, awkward, large)
	}
	return early, late + `UPDATE old.items SET id = 500 WHERE id = 5;
		INSERT INTO lines VALUES (1, 'gone', 0); TRUNCATE lines; INSERT INTO lines VALUES (1, 'a', 1), (1, 'b', 2), (2, 'a', 3);
		UPDATE lines SET n = 20 WHERE b = 'b'; UPDATE lines SET a = 3 WHERE a = 2; DELETE FROM lines WHERE n = 1;`
}

// TestDebezium has Debezium follow one database into Apache Kafka, with and without the envelope, and makes copies of that.
func TestDebezium(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.apache()
	env := w.postgres("test")
	early, late := debeziumChanges()
	w.sql("test", debeziumSchema()+early+"CREATE PUBLICATION everything FOR ALL TABLES; CREATE DATABASE prepared; CREATE DATABASE created; CREATE DATABASE bare")
	w.sql("prepared", debeziumSchema())
	w.sql("bare", debeziumSchema())
	connect := w.startDebezium(strings.TrimPrefix(env[0], "PG="))
	awaitRecords := func(topic, text string) {
		for _, connector := range []string{"typed", "bare"} {
			if !eventually(func() bool {
				return !connect.running() || strings.Contains(w.run(words("kcat-read -t %s%s.%s", w.prefix, connector, topic)), text)
			}) || !connect.running() {
				t.Fatalf("Debezium did not write %s to %s.%s:\n%s", text, connector, topic, &connect.stderr)
			}
		}
	}
	awaitRecords("public.items", `"id":2`)
	awaitRecords("old.items", `"id":2`)
	w.sql("test", late+"INSERT INTO items (id) VALUES (999); INSERT INTO old.items (id) VALUES (999); INSERT INTO lines VALUES (999, '', 0)")
	awaitRecords("public.items", `"id":999`)
	awaitRecords("old.items", `"id":999`)
	awaitRecords("public.lines", `"a":999`)
	awaitRecords("public.items", "__debezium_unavailable_value")

	apply := func(topics, database string, flags ...string) {
		project := words("kproj --format debezium_json --with-schema --output sql --pass-marks")
		project.args = append(project.args, flags...)
		checkpoint := rand.Text()
		w.run(words("kcat-read --pattern %s%s --checkpoint %s", w.prefix, topics, checkpoint), project,
			words("psql -Xq -d %s", database), words("kjob confirm --checkpoint %s", checkpoint))
	}
	fields := "id:int"
	for _, c := range debeziumColumns {
		fields += "," + c.name + ":" + c.declared
	}
	apply(`typed\..*`, "prepared")
	apply(`typed\..*`, "created", "--create")
	apply(`bare\..*`, "bare", "--table", "items", "--fields", fields)
	apply(`bare\..*`, "bare", "--table", "lines")

	for _, table := range []string{"items", "old.items", "lines"} {
		// A table that kproj creates holds an interval as Debezium's text.
		for database, row := range map[string]string{"prepared": "t", "bare": "t", "created": "to_jsonb(t) - 'span'"} {
			query := fmt.Sprintf("SELECT (%s)::text FROM %s t ORDER BY 1", row, table)
			if want, got := w.sql("test", query), w.sql(database, query); got != want {
				t.Errorf("table %s of database %s has\n%.3000s\nand the source\n%.3000s", table, database, got, want)
			}
		}
	}
}

// startDebezium starts Kafka Connect with two connectors. The topics of "typed" have the envelope, and those of "bare" do not.
func (w *world) startDebezium(postgres string) *pipeline {
	const converter = "org.apache.kafka.connect.json.JsonConverter"
	host, port, _ := net.SplitHostPort(postgres)
	write := func(name string, settings ...string) string {
		w.must(os.WriteFile(w.path(name+".properties"), []byte(strings.Join(settings, "\n")), 0o666))
		return name + ".properties"
	}
	files := []string{write("worker", "bootstrap.servers="+w.outside, "listeners=http://"+w.freeAddress(), "plugin.discovery=service_load",
		"offset.storage.file.filename=offsets", "key.converter="+converter, "value.converter="+converter)}
	for name, envelope := range map[string]string{"typed": "true", "bare": "false"} {
		// In one partition, a truncate keeps its place among the rows, and a marker row comes last.
		for _, topic := range []string{"public.items", "old.items", "public.lines", "transaction"} {
			w.must(w.createTopic(broker.Topic{Name: w.prefix + name + "." + topic}))
		}
		files = append(files, write(name, "name="+name, "connector.class=io.debezium.connector.postgresql.PostgresConnector",
			"database.hostname="+host, "database.port="+port, "database.user=test", "database.password=test", "database.dbname=test",
			"plugin.name=pgoutput", "publication.name=everything", "slot.name="+name, "topic.prefix="+w.prefix+name,
			"skipped.operations=none", "interval.handling.mode=string", "provide.transaction.metadata=true",
			"key.converter="+converter, "key.converter.schemas.enable="+envelope, "key.converter.replace.null.with.default=false",
			"value.converter="+converter, "value.converter.schemas.enable="+envelope, "value.converter.replace.null.with.default=false"))
	}
	return w.start(stage{args: apache.Java(filepath.Join(root, ".cache", "debezium"), apache.SmallJVM, "org.apache.kafka.connect.cli.ConnectStandalone", files...)})
}
