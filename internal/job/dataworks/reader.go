package dataworks

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kpipe/internal/job/pipeline"
	"kpipe/internal/job/plan"
	"kpipe/internal/job/setting"
	"kpipe/internal/value"
)

func connection(p *setting.Node) plan.Connection {
	c := plan.Connection{Owner: p, Servers: p.Get("server"), Profile: p.Get("datasource")}
	c.AddBlock(p.Get("kafkaConfig"))
	p.NoEffectAll("a data source is a profile, which has no environments", "envType")
	return c
}

// javaType reads keyType or valueType. It is empty for bytes, which are the stages' default too.
func javaType(n *setting.Node) string {
	return strings.TrimPrefix(n.Choice("", "bytearray", "string", "short", "integer", "long", "float", "double"), "bytearray")
}

func (t *translation) readKafka(p *setting.Node) {
	r := plan.Reading{Connection: connection(p)}
	since, from := bound(p, "begin", "seekToBeginning", "seekToLast", "seekToEnd")
	until, to := bound(p, "end", "seekToEnd")
	if since == "" && from == "" {
		p.RefuseMissing("beginOffset or beginDateTime")
	}
	if from != "" && from != "beginning" {
		r.From = []string{from}
	}
	if group := p.Get("groupId"); from == "committed" {
		inConfig := r.Take("group.id")
		r.Group, r.Commit = cmp.Or(t.GroupOverride(), group.Trimmed(), inConfig.Value), true
		if r.Group == "" {
			p.Get("beginOffset").Refusef("seekToLast needs groupId, or group.id in kafkaConfig")
		}
		group.Skip()
		if group.Given() {
			inConfig.Node.NoEffect("groupId comes first")
		}
	} else {
		const why = "only \"beginOffset\": \"seekToLast\" reads and commits a group's offsets"
		group.NoEffect(why)
		r.Take("group.id").Node.NoEffect(why)
	}
	waits := p.Get("stopWhenPollEmpty")
	r.Follow = !waits.Bool(true)
	if r.Follow && (until != "" || to != "") {
		r.Follow = false
		waits.Notef("the read does not wait for records that are not yet written; it ends at its bound or at the log's end")
	}
	defaultReset := r.Commit && !r.Has("auto.offset.reset") &&
		!slices.ContainsFunc(t.Source.Properties, func(p plan.Property) bool { return p.Name == "auto.offset.reset" })

	t.paced = t.Read(r).Flag("-t", strings.Join(plan.Topics(p.Need("topic")), ","))
	t.paced.Option("-p", p.Get("partition").Number(0)).Option("--since", since).Option("--until", until).Option("--to", to)
	if zone := p.Get("timeZone").Trimmed(); since != "" || until != "" {
		t.SetZone(t.paced, cmp.Or(zone, t.zone))
	}
	if defaultReset {
		t.paced.Flag("--reset", "fail")
	}
	if exceed := p.Get("skipExceedRecord"); !exceed.Bool(true) {
		exceed.NoEffect("a read never passes its end")
	}
	const neverEarly = "a read ends when it has reached its end in every partition, never on an empty poll"
	p.NoEffectAll(neverEarly, "waitTime")
	if reach := p.Get("stopWhenReachEndOffset"); !reach.Bool(true) {
		reach.NoEffect(neverEarly)
	}
	t.project = t.Project()
	decode(t.project, p)
	t.readColumns(p.Need("column"))
}

var boundPattern, _ = value.ParsePattern("yyyyMMddHHmmss")

// bound reads one end of the range, as a time or as a position.
func bound(p *setting.Node, end string, words ...string) (at, position string) {
	dateTime, offset := p.Get(end+"DateTime"), p.Get(end+"Offset")
	switch hasTime, hasOffset := dateTime.Given(), offset.Given(); {
	case hasTime && hasOffset:
		dateTime.Skip()
		offset.Refusef("it cannot go with %sDateTime", end)
		return "", "end"
	case hasTime:
		at = dateTime.Trimmed()
		if _, err := boundPattern.Parse([]byte(at)); err != nil {
			dateTime.Refusef("expected a time as yyyymmddhhmmss, not %.40q", at)
		}
		return at, ""
	case !hasOffset:
		return "", ""
	}
	if n, err := strconv.ParseUint(offset.Trimmed(), 10, 63); err == nil {
		return "", strconv.FormatUint(n, 10)
	}
	word := offset.Choice("seekToEnd", append(words, "an offset")...)
	return "", map[string]string{"seekToBeginning": "beginning", "seekToLast": "committed", "seekToEnd": "end"}[word]
}

func decode(project *pipeline.Stage, p *setting.Node) {
	keyType, valueType := javaType(p.Get("keyType")), javaType(p.Get("valueType"))
	project.Option("--key-format", keyType).Option("--format", valueType)
	switch encoding := p.Get("encoding"); {
	case strings.EqualFold(encoding.Trimmed(), "UTF-8") || !encoding.Given():
	case keyType == "string" || valueType == "string":
		project.Flag("--encoding", encoding.Trimmed())
	default:
		encoding.NoEffect("neither keyType nor valueType is STRING")
	}
}

func (t *translation) readColumns(list *setting.Node) {
	taken := map[string]bool{}
	for _, item := range list.Items() {
		var c namedColumn
		if strings.HasPrefix(item.Value, "'") {
			c.name = item.Literal()
			c.source = c.name
			if len(c.name) < 2 || !strings.HasSuffix(c.name, "'") {
				item.Refusef("a constant lacks its closing quote")
			}
		} else if name := item.Trimmed(); name == "" {
			item.Refusef("a column needs a name")
		} else {
			c.name, c.source = name, source(name)
		}
		for base, n := c.name, 2; taken[c.name]; n++ { // a row's names must differ
			c.name = base + "_" + strconv.Itoa(n)
		}
		taken[c.name], t.columns = true, append(t.columns, c)
		if len(t.columns) > maxColumns {
			list.Refusef("more than %d columns", maxColumns)
			return
		}
	}
	if len(t.columns) == 0 {
		list.Refusef("it names no column")
	}
}

const maxColumns = 5000

// source writes a data or attribute column for kproj, which has more special characters than the dot.
func source(name string) string {
	if name == "*" {
		return name
	}
	steps := strings.Split(regexp.MustCompile(`\[(\d+)\]`).ReplaceAllString(name, ".$1"), ".")
	for i, step := range steps {
		steps[i] = plan.Field(step)
	}
	return strings.TrimPrefix(strings.Join(steps, "."), ".")
}
