package test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const flagsFile = "flags.ndjson"

// A releasedFlag is one line of flagsFile.
type releasedFlag struct {
	Command   string   `json:"command"`
	Names     []string `json:"names"`
	Kind      string   `json:"kind"` // switch, or a key of sampleValues
	Default   string   `json:"default,omitempty"`
	Repeats   bool     `json:"repeats,omitempty"`
	Variables []string `json:"variables,omitempty"`
}

// sampleValues has a value for each kind of flag. Only that kind, and text, accept it.
var sampleValues = map[string]string{"text": "x", "integer": "1", "duration": "1d2h"}

var (
	helpEntry    = regexp.MustCompile(`(?m)^  ((?:-\w, )?--[\w-]+)( \S+)?(.*(?:\n {32}.*)*)`)
	helpDefault  = regexp.MustCompile(`\(default: (.*)\)`)
	helpVariable = regexp.MustCompile(`\$(KPIPE_\w+)`)
)

// helpFlags reads a command's flags from its help. That does not show kinds, so each one with a value is text.
func (w *world) helpFlags(command string) (flags []releasedFlag) {
	help, _, _ := strings.Cut(w.run(words("%s --help", command)), "\nExamples:")
	for _, entry := range helpEntry.FindAllStringSubmatch(help, -1) {
		text := strings.Join(strings.Fields(entry[3]), " ")
		f := releasedFlag{Command: command, Names: strings.Split(entry[1], ", "), Kind: "text", Repeats: strings.Contains(text, "(repeatable)")}
		if entry[2] == "" {
			f.Kind = "switch"
		}
		if match := helpDefault.FindStringSubmatch(text); match != nil {
			f.Default = match[1]
		}
		for _, match := range helpVariable.FindAllStringSubmatch(text, -1) {
			f.Variables = append(f.Variables, match[1])
		}
		flags = append(flags, f)
	}
	return flags
}

func TestReleasedFlags(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r release) {
		commands := map[string][]releasedFlag{}
		for line := range strings.Lines(r.read(t, flagsFile)) {
			var f releasedFlag
			if err := json.Unmarshal([]byte(line), &f); err != nil {
				t.Fatal(err)
			}
			commands[f.Command] = append(commands[f.Command], f)
		}
		for command, released := range commands {
			t.Run(command, func(t *testing.T) {
				w := newWorld(t, "")
				current := w.helpFlags(command)
				all := words("%s", command)
				for _, was := range released {
					checkFlag(t, was, current)
					for _, name := range was.Names {
						all.args = append(all.args, name)
						if was.Kind != "switch" {
							all.args = append(all.args, sampleValues[was.Kind])
						}
					}
				}
				// --help is among them, so nothing runs. It counts only once the whole line is accepted.
				w.run(all)
				all.args = append(all.args, "--no-such-flag")
				if codes, _ := w.start(all).closeAndWait(); codes[0] != 2 {
					t.Errorf("an unknown flag after --help gives exit %d, so the line above proves nothing", codes[0])
				}
			})
		}
	})
}

func checkFlag(t *testing.T, was releasedFlag, current []releasedFlag) {
	t.Helper()
	includes := func(all, some []string) bool {
		return !slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(all, s) })
	}
	i := slices.IndexFunc(current, func(f releasedFlag) bool { return includes(f.Names, was.Names) })
	if i < 0 {
		t.Errorf("no flag has the names %v", was.Names)
		return
	}
	now := current[i]
	if (now.Kind == "switch") != (was.Kind == "switch") || now.Default != was.Default || was.Repeats && !now.Repeats || !includes(now.Variables, was.Variables) {
		t.Errorf("a released flag has changed\nwas %+v\nnow %+v", was, now)
	}
}
