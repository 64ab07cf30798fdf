package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"kpipe/bench/events"
)

// A contender is one way to do a comparison's work.
type contender struct {
	name    string
	command string // shell commands with " | " between them
	// cells picks from a line of output what all contenders must agree on.
	cells func(line string) []string
	// result prints what the command wrote, if that was not to stdout.
	result string
}

type sample struct {
	wall, cpu time.Duration
	peak      int64 // bytes, of the largest process
}

// run starts each stage by itself, so that it can be measured, and hands the last one's stdout to read.
func (b *bench) run(command string, read func(io.Reader)) (s sample) {
	var stages []*exec.Cmd
	var previous *os.File
	began := time.Now()
	parts := strings.Split(command, " | ")
	for i, part := range parts {
		cmd := exec.CommandContext(b.ctx, "sh", "-c", "exec "+part)
		cmd.Dir, cmd.Env, cmd.Stderr = b.dir, b.env, os.Stderr
		var next, out *os.File
		if previous != nil {
			cmd.Stdin = previous
		}
		if i < len(parts)-1 || read != nil {
			var err error
			next, out, err = os.Pipe()
			check(err)
			cmd.Stdout = out
		}
		check(cmd.Start())
		_, _ = previous.Close(), out.Close() // either may be nil
		stages, previous = append(stages, cmd), next
	}
	if read != nil {
		read(previous)
		check(previous.Close())
	}
	var failed error
	for _, cmd := range stages {
		if err := cmd.Wait(); err != nil {
			failed = errors.Join(failed, fmt.Errorf("%s: %w", cmd.Args[2], err))
		}
		peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
		if runtime.GOOS == "linux" {
			peak <<= 10
		}
		s.cpu, s.peak = s.cpu+cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime(), max(s.peak, peak)
	}
	check(failed)
	s.wall = time.Since(began)
	return s
}

// digest runs a contender once, untimed, which also warms the caches.
func (b *bench) digest(c contender) (d events.Digest) {
	command := c.command
	if c.result != "" {
		b.run(c.command, nil)
		command = c.result
	}
	b.run(command, func(out io.Reader) {
		lines := bufio.NewScanner(out)
		for lines.Scan() {
			d.Add(c.cells(lines.Text())...)
		}
		check(lines.Err())
	})
	return d
}

// compare checks that the contenders give the same rows, times them in turn, and prints each
// against the first. before, if not nil, comes before every run.
func (b *bench) compare(rows int, before func(), contenders ...contender) {
	if before == nil {
		before = func() {}
	}
	var first events.Digest
	for i, c := range contenders {
		before()
		d := b.digest(c)
		if i == 0 {
			first = d
		}
		if d != first || d.Rows != rows {
			check(fmt.Errorf("%s gave %+v and %s gave %+v, of %d rows", contenders[0].name, first, c.name, d, rows))
		}
	}
	samples := make([][]sample, len(contenders))
	for range b.runs {
		for i, c := range contenders {
			before()
			samples[i] = append(samples[i], b.run(c.command, nil))
		}
	}
	fmt.Println("| | Wall s | CPU s | Peak MiB | Speed | CPU | Memory |\n|---|--:|--:|--:|--:|--:|--:|")
	base := median(samples[0])
	for i, c := range contenders {
		m := median(samples[i])
		fmt.Printf("| %s | %.2f | %.2f | %d | %.2f× | %.2f× | %.2f× |\n", c.name, m.wall.Seconds(), m.cpu.Seconds(), m.peak>>20,
			base.wall.Seconds()/m.wall.Seconds(), m.cpu.Seconds()/base.cpu.Seconds(), float64(m.peak)/float64(base.peak))
	}
}

func median(samples []sample) sample {
	middle := func(of func(sample) int64) int64 {
		values := make([]int64, len(samples))
		for i, s := range samples {
			values[i] = of(s)
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	return sample{
		wall: time.Duration(middle(func(s sample) int64 { return int64(s.wall) })),
		cpu:  time.Duration(middle(func(s sample) int64 { return int64(s.cpu) })),
		peak: middle(func(s sample) int64 { return s.peak }),
	}
}
