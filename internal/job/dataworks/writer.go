package dataworks

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"kpipe/internal/job/pipeline"
	"kpipe/internal/job/plan"
	"kpipe/internal/job/setting"
)

func (t *translation) writeKafka(p *setting.Node) {
	c := connection(p)
	if _, ok := p.Get("batchSize").Int(0); ok {
		c.Add("batch.size", p.Get("batchSize"))
	}
	if acks := p.Get("acks").Choice("all", "all", "-1", "0", "1"); acks == "0" || acks == "1" {
		c.Add("acks", p.Get("acks"))
	}
	s := t.Write(c, true).Flag("-t", plan.Topic(p.Need("topic"))).Option("--partition", p.Get("partition").Number(0))
	t.paced = cmp.Or(t.paced, s)
	t.writeValue(s, p)
	t.writeKey(s, p)
}

// index reads the number of one of the reader's columns.
func (t *translation) index(n *setting.Node) string {
	i, _ := n.Int(0)
	if len(t.columns) > 0 && i >= int64(len(t.columns)) && t.columns[len(t.columns)-1].source != "*" {
		n.Refusef("the reader has only %d columns, counted from 0", len(t.columns))
	}
	return strconv.FormatInt(i, 10)
}

func (t *translation) writeKey(s *pipeline.Stage, p *setting.Node) {
	one, several := p.Get("keyIndex"), p.Get("keyIndexes")
	items := several.Items()
	if one.Given() {
		if len(items) > 0 {
			several.Refusef("it cannot go with keyIndex")
		}
		items = []*setting.Node{one}
	}
	keyType := javaType(p.Get("keyType"))
	if len(items) == 0 {
		p.NoEffectAll("without keyIndex or keyIndexes there is no key", "nullKeyFormat")
		return
	}
	var indexes []string
	for _, item := range items {
		indexes = append(indexes, t.index(item))
	}
	s.Flag("--key", strings.Join(indexes, ",")).Option("--key-type", keyType)
	if null := p.Get("nullKeyFormat"); null.Present() {
		s.Flag("--null-key", null.Literal())
	}
}

func (t *translation) writeValue(s *pipeline.Stage, p *setting.Node) {
	switch index := p.Get("valueIndex"); {
	case index.Given():
		s.Flag("--mode", "text").Flag("--value", t.index(index))
		p.NoEffectAll("valueIndex is set", "writeMode", "column", "fieldDelimiter")
	case p.Get("writeMode").Choice("text", "text", "json") == "json":
		s.Flag("--mode", "json")
		t.nameFields(s, p.Need("column"))
		p.NoEffectAll("writeMode is JSON", "fieldDelimiter")
	default:
		s.Flag("--mode", "text")
		if delimiter := p.Get("fieldDelimiter"); delimiter.Present() {
			s.Flag("--delimiter", plan.Delimiter(unescape(delimiter.Literal())))
		}
		p.NoEffectAll("writeMode is text", "column")
	}
	s.Flag("--conversion", "offline").Option("--value-type", javaType(p.Get("valueType")))
	if null := p.Get("nullValueFormat"); null.Present() {
		s.Flag("--null-value", null.Literal())
	}
	p.Get("encoding").Choice("", "UTF-8")
}

func (t *translation) nameFields(s *pipeline.Stage, list *setting.Node) {
	items := list.Items()
	for _, item := range items {
		name, jsonType := item, "JSON_STRING"
		if item.Kind == setting.Object {
			name = item.Need("name")
			jsonType = item.Get("type").Choice(jsonType,
				"JSON_STRING", "JSON_NUMBER", "JSON_BOOL", "JSON_ARRAY", "JSON_MAP", "JSON_BASE64", "JSON_HEX")
		}
		s.Flag("--column", name.Literal()+":"+jsonType)
	}
	if len(items) == 0 {
		list.Refusef("it names no column")
	} else if len(items) < len(t.columns) {
		list.Notef("it names %d of the reader's %d columns, and the rest are left out of the value", len(items), len(t.columns))
	}
}

// unescape reads \t, \n, \r and \u0001 in a delimiter. Any other backslash is itself.
func unescape(text string) string {
	return regexp.MustCompile(`\\([tnr\\]|u[0-9a-fA-F]{4})`).ReplaceAllStringFunc(text, func(escape string) string {
		if c, err := strconv.Unquote(`"` + escape + `"`); err == nil {
			return c
		}
		return escape
	})
}

func (t *translation) writeTable(p *setting.Node) {
	truncate, atomic := p.Get("truncate").Bool(false), p.Get("consistencyCommit").Bool(false)
	if t.generator != nil {
		t.project = t.Project()
	}
	s := t.Load(truncate || atomic)
	s.Option("--endpoint", cmp.Or(plan.Address(p.Get("odpsServer")), plan.Address(p.Get("endpoint"))))
	s.Option("--tunnel-endpoint", plan.Address(p.Get("tunnelServer")))
	s.Option("--project", p.Get("project").Trimmed()).Option("--schema", p.Get("schema").Trimmed())
	s.Flag("--table", p.Need("table").Trimmed()).Option("--partition", p.Get("partition").Trimmed())
	if quota := p.Get("tunnelQuota").Trimmed(); quota != "default" {
		s.Option("--quota", quota)
	}
	t.PassAccessKey(s, p.Get("accessId"), p.Get("accessKey"))
	t.nameTableColumns(s, p.Need("column"))
	s.Switch("--empty-as-null", p.Get("emptyAsNull").Bool(false))
	t.SetZone(s, t.zone)
	s.Switch("--overwrite", truncate).Switch("--allow-empty", truncate).Switch("--atomic", atomic && !truncate)
	s.Switch("--trust-eof", t.generator != nil && (truncate || atomic))
	p.NoEffectAll("what the step does not name comes from KPIPE_MC_ENDPOINT, KPIPE_MC_PROJECT and ALIBABA_CLOUD_*", "datasource", "envType")
	p.NoEffectAll("uploads are always compressed, in blocks of kmc-sink's choice", "isCompress", "compress", "blockSizeInMB")
	p.SkipAll("guid", "tableComment", "accountType")
	for _, name := range []string{"preSql", "postSql"} {
		if statements := p.Get(name); len(statements.List()) > 0 {
			statements.Refusef("kjob runs no SQL; run it before or after the job")
		}
	}
}

// nameTableColumns gives the reader's columns the names of the table's, since DataWorks pairs them by position.
func (t *translation) nameTableColumns(s *pipeline.Stage, list *setting.Node) {
	switch names := list.List(); {
	case len(names) == 1 && names[0] == "*":
		s.Flag("--by-position")
	case len(t.columns) == 0:
		list.NoEffect("rows from stdin fill the table's columns by their own names")
	case len(names) != len(t.columns):
		list.Refusef("it names %d columns, and the reader has %d", len(names), len(t.columns))
	default:
		for i, name := range names {
			t.columns[i].name = name
		}
	}
}
