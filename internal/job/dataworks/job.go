// Package dataworks translates a DataWorks synchronization script: one reader, one writer and
// their limits.
package dataworks

import (
	"strconv"
	"strings"

	"kpipe/internal/job/pipeline"
	"kpipe/internal/job/plan"
	"kpipe/internal/job/setting"
)

// A translation is the job, and what the writer needs to know of the reader.
type translation struct {
	*plan.Job
	paced     *pipeline.Stage // the stage that can limit the rate, if any
	project   *pipeline.Stage // the kproj that makes the columns, if any
	columns   []namedColumn
	generator *pipeline.Stage
	zone      string // the file's own, if it has one
}

type namedColumn struct{ name, source string }

// Translate fills in the job from its sheet.
func Translate(j *plan.Job) {
	j.Sheet.FoldCase = true
	root := j.Sheet.Root
	root.Expand(parameters(j))
	root.SkipAll("type", "version", "extend", "name", "description")
	root.Get("order").Skip() // one reader and one writer can be joined in one way only
	settings := root.Get("setting")
	t := &translation{Job: j, zone: settings.Get("timeZone").Trimmed()}
	reader, writer := t.steps(root.Need("steps"))
	if reader == nil {
		root.Get("steps").Refusef("there is no reader")
		settings.Skip()
		return
	}
	speed := settings.Get("speed")
	switch kind := stepType(reader); kind {
	case "kafka":
		t.readKafka(reader.Need("parameter"))
	case "stream":
		t.readStream(reader.Get("parameter"), speed)
	default:
		reader.Refusef("the reader %.40q is not supported: kjob reads kafka and stream", kind)
	}
	t.write(writer)
	if t.project != nil {
		for _, c := range t.columns {
			t.project.Operands = append(t.project.Operands, plan.Column(c.name, c.source))
		}
	}
	t.limitSpeed(speed)
	t.limitErrors(settings.Get("errorLimit"))
	settings.NoEffectAll("there is no JVM and no resource group", "jvmOption", "executeMode", "locale")
}

func stepType(step *setting.Node) string { return strings.ToLower(step.Need("stepType").Trimmed()) }

func (t *translation) steps(steps *setting.Node) (reader, writer *setting.Node) {
	for _, step := range steps.Items() {
		step.SkipAll("name", "copies", "gui")
		switch category := strings.ToLower(step.Need("category").Trimmed()); {
		case category == "reader" && reader == nil:
			reader = step
		case category == "reader":
			step.Refusef("a job has one reader")
		case t.Omits(step):
		case category == "writer" && writer == nil:
			writer = step
		default:
			plan.Unsupported(step, "a further step", "a job is one reader and one writer")
		}
	}
	return reader, writer
}

func (t *translation) write(writer *setting.Node) {
	if writer == nil {
		if t.project == nil && t.generator == nil {
			t.project = t.Project()
		}
		return
	}
	switch kind := stepType(writer); kind {
	case "stream":
		t.writeStream(writer.Get("parameter"))
	case "kafka":
		t.writeKafka(writer.Need("parameter"))
	case "odps", "maxcompute":
		t.writeTable(writer.Need("parameter"))
	default:
		plan.Unsupported(writer, "the writer "+strconv.Quote(kind), "kjob writes kafka, odps and stream")
	}
}

func (t *translation) limitSpeed(speed *setting.Node) {
	if t.generator == nil {
		speed.NoEffectAll("one reader takes all partitions at once, and the stages use every core", "concurrent", "channel")
	}
	speed.NoEffectAll("there is no JVM and no resource group", "dmu")
	mbps := speed.Get("mbps")
	switch throttle := speed.Get("throttle").Bool(true); {
	case !mbps.Given():
	case !throttle:
		mbps.NoEffect("throttle is false")
	case t.paced == nil:
		mbps.NoEffect("only reading from Kafka and writing to it can be paced")
	default:
		if rate, err := strconv.ParseFloat(mbps.Trimmed(), 64); err != nil || !(rate > 0 && rate < 1e9) {
			mbps.Refusef("expected megabytes a second, above 0")
		}
		t.paced.Flag("--byte-rate", mbps.Trimmed()+"M")
	}
}

func (t *translation) limitErrors(errorLimit *setting.Node) {
	t.ErrorLimit = "unlimited"
	record, percentage := errorLimit.Get("record"), errorLimit.Get("percentage")
	if n, ok := record.Int(0); ok {
		t.ErrorLimit = strconv.FormatInt(n, 10)
		percentage.NoEffect("record is set")
	} else if percentage.Given() {
		switch share, err := strconv.ParseFloat(percentage.Trimmed(), 64); {
		case err == nil && share == 0:
			t.ErrorLimit = "0"
		case (err != nil || share != 1) && t.MaxErrors == "":
			percentage.Refusef("dirty records are limited by their number; set record, or give --max-errors")
		}
	}
}
