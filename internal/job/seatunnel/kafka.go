package seatunnel

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"kpipe/internal/column"
	"kpipe/internal/job/pipeline"
	"kpipe/internal/job/plan"
	"kpipe/internal/job/setting"
	"kpipe/internal/stream"
)

func (t *translation) changes() bool {
	return slices.ContainsFunc(t.tables, func(t table) bool { return t.changes() })
}

// hasField reports whether the rows of every table have it.
func (t *translation) hasField(name string) bool {
	return !slices.ContainsFunc(t.tables, func(t table) bool {
		return !slices.ContainsFunc(t.fields, func(f column.Field) bool { return f.Name == name })
	})
}

func (t *translation) fieldList(n *setting.Node) []string {
	names := n.List()
	for _, name := range names {
		if !t.hasField(name) {
			n.Refusef("the source's schema has no field %.80q", name)
		}
	}
	return names
}

func (t *translation) writeKafka(p *setting.Node) {
	c := plan.Connection{Owner: p, Servers: p.Get("bootstrap.servers")}
	c.AddBlock(p.Section("kafka.config"))
	semantics := p.Get("semantics")
	exactlyOnce := semantics.Choice("NON", "NON", "AT_LEAST_ONCE", "EXACTLY_ONCE") == "EXACTLY_ONCE"
	if exactlyOnce && t.Checkpoint == "" {
		semantics.Notef("each wave is one transaction, but a rerun after a crash repeats none only with --checkpoint FILE")
	}
	s := t.Write(c, exactlyOnce)
	t.chooseTopic(s, p.Need("topic"), exactlyOnce || t.Checkpoint != "")
	t.encode(s, p)
	if partition, ok := p.Get("partition").Int(0); ok {
		s.Flag("--partition", strconv.FormatInt(partition, 10))
	}
	if names := t.fieldList(p.Get("partition_key_fields")); len(names) > 0 {
		for i, name := range names {
			names[i] = string(stream.AppendString(nil, []byte(name))) + ":" + plan.Field(name)
		}
		s.Flag("--key", "{"+strings.Join(names, ",")+"}")
	}
	if assign := p.Get("assign_partitions"); len(assign.List()) > 0 {
		assign.Refusef("records are placed by their key or by partition, not by their content")
	}
	p.Idle("transactional ids are random", "transaction_prefix")
	p.Idle("as in SeaTunnel, client properties count only in kafka.config", "kafka.*")
}

// chooseTopic takes "${field}" for a field of each row, unless a variable has that name.
func (t *translation) chooseTopic(s *pipeline.Stage, topic *setting.Node, transactions bool) {
	if topic == nil || topic.Unset == "" || topic.Value != "${"+topic.Unset+"}" || !t.hasField(topic.Unset) {
		topics := plan.Topics(topic)
		if len(topics) > 1 {
			topic.Refusef("a sink has one topic")
		}
		s.Flag("-t", strings.Join(topics, ","))
		return
	}
	if s.Flag("--topic-from", plan.Field(topic.Unset)); transactions {
		topic.Refusef("writing exactly once needs a fixed topic")
	}
	topic.Skip()
}

func (t *translation) encode(s *pipeline.Stage, p *setting.Node) {
	format, delimiter := p.Get("format"), p.Get("field_delimiter")
	mode := format.Choice("json", "json", "text", "canal_json", "debezium_json", "avro")
	if s.Flag("--mode", mode); t.changes() && !strings.HasSuffix(mode, "_json") {
		cmp.Or(format, p).Refusef("the source gives updates and deletes, which %s would turn into inserts; write canal_json or debezium_json", mode)
	}
	if mode == "text" {
		s.Flag("--delimiter", plan.Delimiter(cmp.Or(delimiter.Literal(), ",")))
	} else {
		delimiter.NoEffect("format is " + mode)
	}
	if mode != "avro" || len(t.tables) == 0 {
		return
	}
	fields := t.tables[0].fields
	if slices.ContainsFunc(t.tables, func(t table) bool { return column.FormatFields(t.fields) != column.FormatFields(fields) }) {
		format.Refusef("avro needs all entries of table_list to have one schema")
	}
	s.Flag("--avro-schema", avroSchema(fields, format)).Flag("--bare")
}
