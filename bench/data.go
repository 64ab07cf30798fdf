package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"kpipe/bench/events"
)

const partitions = 6

const avroSchema = `{"type":"record","name":"Event","fields":[{"name":"event_id","type":"long"},{"name":"user","type":"string"},
{"name":"type","type":"string"},{"name":"price","type":"double"},{"name":"quantity","type":"int"},{"name":"paid","type":"boolean"},
{"name":"tag","type":{"type":"record","name":"Tag","fields":[{"name":"desc","type":"string"},{"name":"region","type":"string"}]}},
{"name":"items","type":{"type":"array","items":"string"}},{"name":"at","type":"string"},{"name":"note","type":"string"}]}`

const protoSchema = `syntax = "proto3";
message Event {
  message Tag { string desc = 1; string region = 2; }
  int64 event_id = 1; string user = 2; string type = 3; double price = 4; int32 quantity = 5; bool paid = 6;
  Tag tag = 7; repeated string items = 8; string at = 9; string note = 10;
}`

func (b *bench) once(name string, create func()) {
	if !b.made[name] {
		create()
		b.made[name] = true
	}
}

// events writes NAME.tsv, the bare keys and values, and NAME.in, the same as rows for kwrite.
func (b *bench) events(name string, count, size int) {
	b.once(name+".in", func() {
		bare, rows := must(os.Create(filepath.Join(b.dir, name+".tsv"))), must(os.Create(filepath.Join(b.dir, name+".in")))
		toBare, toRows, maker := bufio.NewWriter(bare), bufio.NewWriter(rows), events.New(size)
		var value []byte
		for range count {
			var key string
			key, value = maker.Append(value[:0])
			must(fmt.Fprintf(toBare, "%s\t%s\n", key, value))
			must(fmt.Fprintf(toRows, "{\"__key__\":%q,\"__value__\":%s}\n", key, value))
		}
		check(errors.Join(toBare.Flush(), toRows.Flush(), bare.Close(), rows.Close()))
	})
}

// topic fills $T+name once, by a command that writes to it.
func (b *bench) topic(name, command string) {
	b.once("topic "+name, func() {
		b.emptyTopic(name)
		b.run(command+" --client go -t ${T}"+name, nil)
	})
}

// standard makes the topic "events", and events.ndjson, which is what kcat-read makes of it.
func (b *bench) standard() {
	b.events("events", b.records, 240)
	b.topic("events", "kwrite < events.in")
	b.once("events.ndjson", func() { b.run("kcat-read --client go -t ${T}events > events.ndjson", nil) })
}

func (b *bench) file(name, text string) {
	check(os.WriteFile(filepath.Join(b.dir, name), []byte(text), 0o666))
}

func (b *bench) emptyTopic(name string) {
	b.dropTopic(name)
	for { // a real broker takes a moment to delete
		_, err := b.admin.CreateTopic(b.ctx, partitions, -1, nil, b.prefix+name)
		if !errors.Is(err, kerr.TopicAlreadyExists) {
			check(err)
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	b.made["topic "+name] = true
}

func (b *bench) dropTopic(name string) {
	if b.made["topic "+name] {
		must(b.admin.DeleteTopic(context.Background(), b.prefix+name))
		delete(b.made, "topic "+name)
	}
}

func (b *bench) dropTopics() {
	for made := range b.made {
		if name, ok := strings.CutPrefix(made, "topic "); ok {
			b.dropTopic(name)
		}
	}
}
