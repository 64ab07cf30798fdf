package test

import (
	"encoding/hex"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"kpipe/internal/stream"
	"kpipe/internal/testenv"
)

func init() {
	register("await FILE REGEX", func(s *script, args []string) {
		pattern, err := regexp.Compile("(?m)" + args[1])
		s.Check(err)
		s.await(args[0], pattern.MatchString)
	})
	register("await-lines FILE N", func(s *script, args []string) {
		n := s.number(args[1])
		s.await(args[0], func(text string) bool { return strings.Count(text, "\n") >= n })
	})
	register("lines FILE N", func(s *script, args []string) {
		if n := len(slices.Collect(strings.Lines(s.contents(args[0])))); n != s.number(args[1]) {
			s.Fatalf("%s has %d lines, want %s", args[0], n, args[1])
		}
	})
	register("cmpsorted FILE FILE", func(s *script, args []string) {
		sorted := func(name string) []byte {
			return []byte(strings.Join(slices.Sorted(strings.Lines(s.contents(name))), ""))
		}
		if d := diff.Diff(args[0], sorted(args[0]), args[1], sorted(args[1])); d != nil {
			s.Fatalf("%s and %s differ, whatever the order:\n%.8000s", args[0], args[1], d)
		}
	})
	register("expand FILE...", func(s *script, args []string) {
		s.rewrite(args, `\$\{\w+\}`, func(v string) string { return s.Getenv(v[2 : len(v)-1]) })
	})
	register("unhex FILE...", func(s *script, args []string) {
		s.rewrite(args, `hex\([0-9a-f ]*\)`, func(call string) string {
			b, err := hex.DecodeString(strings.ReplaceAll(call[4:len(call)-1], " ", ""))
			s.Check(err)
			return string(stream.AppendBase64(nil, b))
		})
	})
	register("windows-file FILE...", func(s *script, args []string) {
		for _, name := range args {
			s.writeFile(name, "\ufeff"+strings.ReplaceAll(s.ReadFile(name), "\n", "\r\n"))
		}
	})
	register("replace FILE OLD NEW", func(s *script, args []string) {
		text := s.ReadFile(args[0])
		if !strings.Contains(text, args[1]) {
			s.Fatalf("%s does not hold %s", args[0], args[1])
		}
		s.writeFile(args[0], strings.ReplaceAll(text, args[1], args[2]))
	})
	register("load-rows FILE N FORMAT", func(s *script, args []string) {
		var text []byte
		for i := range s.number(args[1]) {
			text = fmt.Appendf(text, args[2]+"\n", i)
		}
		s.writeFile(args[0], string(text))
	})
	register("setenv NAME FILE", func(s *script, args []string) { s.Setenv(args[0], strings.TrimSpace(s.contents(args[1]))) })
	register("need PROGRAM...", func(s *script, args []string) {
		for _, name := range args {
			testenv.Program(s.t, name)
		}
	})
	register("need-data", func(s *script, _ []string) { s.Setenv("DATA", testenv.Data(s.t, ".")) })
}

func (s *script) writeFile(name, text string) {
	s.Check(os.WriteFile(s.MkAbs(name), []byte(text), 0o666))
}

// rewrite replaces each match of a pattern in files.
func (s *script) rewrite(names []string, pattern string, replace func(match string) string) {
	for _, name := range names {
		s.writeFile(name, regexp.MustCompile(pattern).ReplaceAllStringFunc(s.ReadFile(name), replace))
	}
}

// contents reads a file, the last stdout or stderr, or NAME:stdout or NAME:stderr of a started pipeline.
func (s *script) contents(name string) string {
	if owner, ok := strings.CutSuffix(name, ":stdout"); ok {
		return s.unprefixed(s.pipeline(owner).stdout.String())
	}
	if owner, ok := strings.CutSuffix(name, ":stderr"); ok {
		return s.unprefixed(s.pipeline(owner).stderr.String())
	}
	return s.unprefixed(s.ReadFile(name))
}

// await polls a file, which need not exist yet. It gives up early on the output of a pipeline that has ended.
func (s *script) await(name string, holds func(string) bool) {
	owner, _, live := strings.Cut(name, ":std")
	var text string
	met := false
	eventually(func() bool {
		ended := live && !s.pipeline(owner).running()
		if _, err := os.Stat(s.MkAbs(name)); err == nil || live {
			text = s.contents(name)
			met = holds(text)
		}
		return met || ended
	})
	if !met {
		s.Fatalf("waited in vain; %s holds:\n%.4000s", name, text)
	}
}
