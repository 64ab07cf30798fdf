package delivery

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"kpipe/internal/stream"
)

const (
	resolveCommitted = "committed"
	resolveLost      = "lost"
)

// Options say when a sink commits.
type Options struct {
	Path     string // of the checkpoint file, if any
	Resolve  string // what to assume of a pending wave whose receipt has expired
	Atomic   bool   // commit once, and only with proof that the input is complete
	TrustEOF bool   // take the end of a pipe as that proof
	// PassMarks writes each mark to stdout once the rows before it are committed.
	PassMarks bool
	// Interval is the least time between commits. Zero commits at every mark, and in a stream
	// without marks only at the end.
	Interval time.Duration
}

// Flags returns the delivery flags that both sinks have.
func Flags() []cli.Flag {
	const category = "Delivery"
	return []cli.Flag{
		&cli.StringFlag{Category: category, Name: "checkpoint", TakesFile: true,
			Usage: "keep progress in `FILE`, which kcat-read must be given too; a rerun then writes each record exactly once"},
		&cli.StringFlag{Category: category, Name: "resolve",
			Usage: "`OUTCOME` of a pending wave whose receipt has expired: committed or lost"},
		&cli.BoolFlag{Category: category, Name: "atomic",
			Usage: "commit only at the end, and only if a last mark, a file on stdin or --trust-eof proves the input complete"},
		&cli.BoolFlag{Category: category, Name: "trust-eof", Usage: "take the end of a pipe as proof that the input is complete"},
		&cli.BoolFlag{Category: category, Name: "pass-marks", Usage: "write marks to stdout once their rows are committed, for kjob confirm"},
	}
}

// ParseFlags reads those flags.
func ParseFlags(flags *cli.Context) (Options, error) {
	o := Options{Path: flags.String("checkpoint"), Resolve: flags.String("resolve"), Atomic: flags.Bool("atomic"), TrustEOF: flags.Bool("trust-eof")}
	o.PassMarks = flags.Bool("pass-marks")
	switch {
	case flags.IsSet("checkpoint") && o.Path == "":
		return o, stream.Usage.Errorf("--checkpoint needs the name of a file")
	case o.Resolve != "" && o.Resolve != resolveCommitted && o.Resolve != resolveLost:
		return o, stream.Usage.Errorf("--resolve is committed or lost, not %q", o.Resolve)
	case o.Resolve != "" && o.Path == "":
		return o, stream.Usage.Errorf("--resolve needs --checkpoint")
	}
	return o, nil
}

// describe lists the source ranges between two sets of offsets.
func describe(from, to stream.Offsets) string {
	var ranges []string
	for _, topic := range slices.Sorted(maps.Keys(to)) {
		for _, partition := range slices.Sorted(maps.Keys(to[topic])) {
			if start, end := from[topic][partition], to[topic][partition]; start < end {
				ranges = append(ranges, fmt.Sprintf("topic %s partition %d offsets %d to %d", topic, partition, start, end-1))
			}
		}
	}
	if len(ranges) > 8 {
		ranges = append(ranges[:8], "more that the file lists")
	}
	return strings.Join(ranges, ", ")
}
