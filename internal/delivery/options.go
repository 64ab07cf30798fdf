package delivery

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"kpipe/internal/stream"
)

// An Outcome is what the user says became of a pending wave.
type Outcome string

// The outcomes, spelled as --resolve takes them.
const (
	Committed Outcome = "committed"
	Lost      Outcome = "lost"
)

// Options say when a sink commits.
type Options struct {
	Path     string  // of the checkpoint file, if any
	Resolve  Outcome // what to assume of a pending wave whose receipt has expired
	Atomic   bool    // commit once, and only with proof that the input is complete
	TrustEOF bool    // take the end of a pipe as that proof
	// PassMarks writes each mark to stdout once the rows before it are committed.
	PassMarks bool
	// Interval is the least time between commits. Zero commits at every mark, and in a stream
	// without marks only at the end.
	Interval time.Duration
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
