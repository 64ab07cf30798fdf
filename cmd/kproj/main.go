// Kproj decodes, filters and projects the columns of NDJSON rows.
package main

import (
	"kpipe/internal/app"
	"kpipe/internal/cli/kproj"
)

func main() { app.Main(kproj.Program()) }
