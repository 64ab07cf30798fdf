// Package seatunnel translates a SeaTunnel configuration whose source is Kafka.
package seatunnel

import (
	"os"
	"strconv"
	"strings"

	"kpipe/internal/job/pipeline"
	"kpipe/internal/job/plan"
	"kpipe/internal/job/setting"
)

// A translation is the job, and what the sink needs to know of the source.
type translation struct {
	*plan.Job
	tables  []table
	reader  *pipeline.Stage
	project *pipeline.Stage // the kproj whose rows reach the sink
}

// A plugin is one block of source, transform or sink.
type plugin struct {
	name string
	*setting.Node
}

const oneProcess = "one reader takes all partitions at once, and the stages use every core"

// Translate fills in the job from its sheet.
func Translate(j *plan.Job) {
	t, root := &translation{Job: j}, j.Sheet.Root
	env := root.Section("env")
	sources := plugins(root, "source")
	if len(sources) == 0 {
		root.RefuseMissing("a source")
		root.Skip()
		return
	}
	for _, extra := range sources[1:] {
		extra.Refusef("a job has one source; table_list reads several topics")
	}
	source := sources[0]
	if !strings.EqualFold(source.name, "Kafka") {
		source.Refusef("the source %.40q is not supported: kjob reads Kafka", source.name)
		root.Skip()
		return
	}
	t.read(source.Node, env.Get("job.mode").Choice("BATCH", "BATCH", "STREAMING") == "STREAMING")
	for _, transform := range plugins(root, "transform") {
		if !j.Omits(transform.Node) {
			plan.Unsupported(transform.Node, "a transform", "kproj's --where and --jq can often do its work")
		}
	}
	for i, sink := range plugins(root, "sink") {
		switch {
		case j.Omits(sink.Node):
		case i > 0:
			plan.Unsupported(sink.Node, "a second sink", "a pipeline has one")
		default:
			t.write(sink)
		}
	}
	t.readEnv(env)
}

// plugins reads a section's blocks, or in SeaTunnel's JSON form its list of objects with a plugin_name.
func plugins(root *setting.Node, section string) (list []plugin) {
	for _, m := range root.All() {
		if name, dotted := strings.CutPrefix(m.Name, section+"."); dotted {
			list = append(list, plugin{name, m.Node})
		} else if m.Name == section && m.Kind == setting.Array {
			for _, item := range m.Items() {
				list = append(list, plugin{item.Need("plugin_name").Trimmed(), item})
			}
		} else if m.Name == section {
			for _, inner := range m.All() {
				list = append(list, plugin{inner.Name, inner.Node})
			}
		}
	}
	for _, p := range list {
		// With one source and one sink, these names have no effect.
		p.SkipAll("result_table_name", "source_table_name", "plugin_input", "plugin_output")
	}
	return list
}

func (t *translation) write(sink plugin) {
	switch strings.ToLower(sink.name) {
	case "console":
		t.writeConsole(sink.Node)
	case "kafka":
		t.writeKafka(sink.Node)
	case "jdbc":
		t.writeJdbc(sink.Node)
	default:
		plan.Unsupported(sink.Node, "the sink "+strconv.Quote(sink.name), "kjob writes Console, Kafka, and Jdbc for PostgreSQL")
		return
	}
	sink.NoEffectAll(oneProcess, "parallelism", "multi_table_sink_replica")
}

func (t *translation) writeConsole(p *setting.Node) {
	if p.Get("log.print.data").Bool(true) {
		t.Print("")
	} else {
		t.Print(os.DevNull)
	}
	p.NoEffectAll("read_limit.rows_per_second paces a job", "log.print.delay.ms")
}

func (t *translation) readEnv(env *setting.Node) {
	env.SkipAll("job.name")
	t.reader.Option("--rate", env.Get("read_limit.rows_per_second").Number(1))
	t.reader.Option("--byte-rate", env.Get("read_limit.bytes_per_second").Number(1))
	for _, name := range []string{"execution.checkpoint.interval", "checkpoint.interval"} {
		if interval := env.Get(name); !t.Marked() {
			interval.NoEffect("without a sink that commits there are no waves")
		} else if n, ok := interval.Int(1); ok {
			t.WaveInterval = plan.Millis(n)
		}
	}
	env.NoEffectAll(oneProcess, "parallelism", "execution.parallelism")
	env.NoEffectAll("a failed job ends with its status, for whatever started it to retry", "job.retry.times", "job.retry.interval.seconds")
	env.NoEffectAll("there is no engine", "checkpoint.timeout", "jars", "savemode.execute.location", "execution*", "flink*", "spark*", "tag_filter*")
}
