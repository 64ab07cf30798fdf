package plan

import (
	"cmp"
	"slices"

	"kpipe/internal/app"
	"kpipe/internal/job/pipeline"
	"kpipe/internal/value"
)

// SetZone is for each stage that converts times. It gives it the zone of --timezone, else the file's own,
// else that of the variable. With none of them the stage keeps its default: the variable is emptied
// for it, so that a printed pipeline means the same in any environment.
func (j *Job) SetZone(s *pipeline.Stage, own string) {
	if slices.Contains(j.zoned, s) {
		return
	}
	j.zoned = append(j.zoned, s)
	if zone := cmp.Or(j.Zone, own, j.DefaultZone); zone != "" {
		s.Flag("--timezone", zone)
	} else {
		s.Env = append(s.Env, pipeline.Variable{Name: app.ZoneVariable})
	}
}

// Declare gives a kproj the fields of its messages, and the zone if one of them holds a time.
func (j *Job) Declare(project *pipeline.Stage, fields []value.Field) {
	project.Flag("--fields", value.FormatFields(fields))
	j.SetZoneFor(project, fields)
}

// SetZoneFor gives a stage the zone if one of the fields that it converts holds a time.
func (j *Job) SetZoneFor(s *pipeline.Stage, fields []value.Field) {
	if holdsTime(&value.Type{Fields: fields}) {
		j.SetZone(s, "")
	}
}

func holdsTime(t *value.Type) bool {
	return t != nil && (t.ReadsTime() || holdsTime(t.Key) || holdsTime(t.Elem) ||
		slices.ContainsFunc(t.Fields, func(f value.Field) bool { return holdsTime(&f.Type) }))
}
