package test

import (
	"crypto/rand"
	"slices"
	"strings"
)

func init() {
	register("job-both ARG...", bothCommand)
}

// bothCommand runs a job from its printed text, kept in job.sh, and by kjob run, each in a group of its
// own. Both must succeed with the same lines. The output of kjob run is left in stdout and stderr.
func bothCommand(s *script, args []string) {
	kjob := func(command string) {
		s.Check(s.Exec("kjob", slices.Concat([]string{command, "-b", s.Getenv("KPIPE_BROKERS"), "-X", "group.id=" + s.prefix + rand.Text()}, args)...))
	}
	kjob("print")
	s.writeFile("job.sh", s.ReadFile("stdout"))
	s.Check(s.Exec("bash", "job.sh"))
	printed := s.ReadFile("stdout")
	kjob("run")
	stdout, stderr := s.ReadFile("stdout"), s.ReadFile("stderr")
	if !slices.Equal(slices.Sorted(strings.Lines(printed)), slices.Sorted(strings.Lines(stdout))) {
		s.Fatalf("the printed pipeline gave:\n%s\nbut kjob run gave:\n%s", printed, stdout)
	}
	s.show(stdout, stderr)
}
