package delivery

import (
	"time"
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
	Store    Store   // of the checkpoint; nil without one
	Resolve  Outcome // what to assume of a pending wave whose receipt has expired
	Atomic   bool    // commit once, and only with proof that the input is complete
	TrustEOF bool    // take the end of a pipe as that proof
	// PassMarks writes each mark to stdout once the rows before it are committed.
	PassMarks bool
	// Interval is the least time between commits. Zero commits at every mark, and in a stream
	// without marks only at the end.
	Interval time.Duration

	// Printed says that the destination is stdout, where rows cannot be staged. Every mark then ends
	// a wave, whatever the Interval, and a checkpoint gives at least once.
	Printed bool
	// AllowCut leaves it to other stages to report a stream that ends early. Without a checkpoint,
	// the order of marks is left to them too.
	AllowCut bool
}
