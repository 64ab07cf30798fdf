// Package deliveryflags has the flags that say when a sink commits.
package deliveryflags

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"kpipe/internal/app"
	"kpipe/internal/delivery"
	"kpipe/internal/delivery/filestore"
)

// Flags returns the flags that every sink program has.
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

// Read reads and checks those flags.
func Read(f *app.Flags) delivery.Options {
	o := delivery.Options{
		Store: Store(f, "checkpoint"), Resolve: delivery.Outcome(f.String("resolve")),
		Atomic: f.Bool("atomic"), TrustEOF: f.Bool("trust-eof"), PassMarks: f.Bool("pass-marks"),
	}
	f.Check(
		app.OnlyIf("checkpoint", o.Store != nil, "needs the name of a file"),
		app.OnlyIf("resolve", o.Resolve == "" || o.Resolve == delivery.Committed || o.Resolve == delivery.Lost,
			fmt.Sprintf("is committed or lost, not %q", o.Resolve)),
		app.OnlyIf("resolve", o.Resolve == "" || o.Store != nil, "needs --checkpoint"),
	)
	return o
}

// Store returns the checkpoint store that a flag names, or nil. It is the one list of the kinds of store.
func Store(f *app.Flags, flag string) delivery.Store {
	if name := f.String(flag); name != "" {
		return filestore.New(name)
	}
	return nil
}
