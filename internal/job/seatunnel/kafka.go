package seatunnel

import (
	"cmp"
	"slices"
	"strings"

	"kpipe/internal/job/pipeline"
	"kpipe/internal/job/plan"
	"kpipe/internal/job/setting"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

func (t *translation) changes() bool {
	return slices.ContainsFunc(t.tables, func(t table) bool { return t.changes() })
}

// hasField reports whether the rows of every table have it.
func (t *translation) hasField(name string) bool {
	return !slices.ContainsFunc(t.tables, func(t table) bool {
		return !slices.ContainsFunc(t.fields, func(f value.Field) bool { return f.Name == name })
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
	if semantics.Choice("NON", "NON", "AT_LEAST_ONCE", "EXACTLY_ONCE") == "EXACTLY_ONCE" && t.Checkpoint == "" {
		semantics.Notef("each wave is one transaction, but a rerun after a crash repeats none only with --checkpoint FILE")
	}
	s := t.addWriter(c, p.Need("topic"))
	t.encode(s, p)
	s.Option("--partition", p.Get("partition").Number(0))
	if names := t.fieldList(p.Get("partition_key_fields")); len(names) > 0 {
		for i, name := range names {
			names[i] = string(stream.AppendString(nil, []byte(name))) + ":" + plan.Field(name)
		}
		s.Flag("--key", "{"+strings.Join(names, ",")+"}")
	}
	if assign := p.Get("assign_partitions"); len(assign.List()) > 0 {
		assign.Refusef("records are placed by their key or by partition, not by their content")
	}
	p.NoEffectAll("transactional ids are random", "transaction_prefix")
	p.NoEffectAll("as in SeaTunnel, client properties count only in kafka.config", "kafka.*")
}

// addWriter takes a topic "${field}" for a field of each row, unless a variable has that name.
func (t *translation) addWriter(c plan.Connection, topic *setting.Node) *pipeline.Stage {
	if topic != nil && topic.Value == "${"+topic.Unset+"}" && t.hasField(topic.Unset) {
		topic.Skip()
		return t.Write(c, false).Flag("--topic-from", plan.Field(topic.Unset))
	}
	return t.Write(c, true).Flag("-t", plan.Topic(topic))
}

func (t *translation) encode(s *pipeline.Stage, p *setting.Node) {
	format, delimiter := p.Get("format"), p.Get("field_delimiter")
	mode := format.Choice("json", "json", "text", "canal_json", "debezium_json", "avro")
	s.Flag("--mode", mode)
	if t.changes() && !strings.HasSuffix(mode, "_json") {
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
	if slices.ContainsFunc(t.tables, func(t table) bool { return value.FormatFields(t.fields) != value.FormatFields(fields) }) {
		format.Refusef("avro needs all entries of table_list to have one schema")
	}
	s.Flag("--avro-schema", avroSchema(fields, format)).Flag("--bare")
	t.SetZoneFor(s, fields)
}
