// Package test runs the built programs as users do. See README.md.
package test

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// root is the repository, and binDir holds the programs under test. It is first on PATH.
var root, binDir string

func TestMain(m *testing.M) {
	if err := buildPrograms(); err != nil {
		fmt.Fprintln(os.Stderr, "building the programs:", err)
		os.Exit(1)
	}
	defer closeClusters()
	m.Run()
	reportSkips()
}

func hasSetting(key, value string) bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: key, Value: value})
}

// buildPrograms builds into a folder that stays, so that unchanged programs are not linked again.
func buildPrograms() (err error) {
	if root, err = filepath.Abs(".."); err != nil {
		return err
	}
	binDir = filepath.Join(root, ".cache", "testbin")
	args := []string{"build", "-buildvcs=false", "-ldflags=-w"}
	if hasSetting("-race", "true") {
		binDir, args = binDir+"-race", append(args, "-race")
	}
	build := exec.Command("go", append(args, "-o", binDir+"/", "./cmd/...")...)
	build.Dir, build.Stderr = root, os.Stderr
	if err := build.Run(); err != nil {
		return err
	}
	return os.Setenv("PATH", binDir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// dependOnSources lists the source folders while a test runs. That is how the go
// command learns that a cached result is void once a program has changed.
var dependOnSources = sync.OnceFunc(func() {
	for _, dir := range []string{"cmd", "internal"} {
		_ = filepath.WalkDir(filepath.Join(root, dir), func(string, fs.DirEntry, error) error { return nil })
	}
})

// setting reads a number by which a make target lengthens a test.
func setting(name string, usual int) int {
	n, _ := strconv.Atoi(os.Getenv(name))
	return cmp.Or(n, usual)
}
