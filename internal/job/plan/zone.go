package plan

import (
	"regexp"
	"slices"

	"kpipe/internal/app"
	"kpipe/internal/job/pipeline"
)

// ZoneFor chooses between the user's zone and the file's own. Either may be empty.
func (j *Job) ZoneFor(own string) string {
	if j.ZoneOverrides || own == "" {
		return j.Timezone
	}
	return own
}

// meetsTime matches each argument by which a stage may convert a time: a bound, a type, a format that has times, or SQL.
var meetsTime = regexp.MustCompile(`^--(since|until)$|date|time|avro|proto|ogg_json|^--into$`)

// pinZones empties the zone variable for each stage that would read it. The translation has given
// --timezone where the job has a zone, and a printed pipeline must mean the same in any environment.
func (j *Job) pinZones() {
	for _, s := range j.pipeline.Stages {
		args := s.Args()
		converts := s.Program == "kmc-sink" || slices.Contains([]string{"kcat-read", "kproj", "kwrite"}, s.Program) &&
			slices.ContainsFunc(args, meetsTime.MatchString)
		if converts && !slices.Contains(args, "--timezone") {
			s.Env = append(s.Env, pipeline.Variable{Name: app.ZoneVariable})
		}
	}
}
