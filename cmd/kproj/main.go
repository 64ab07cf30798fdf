// Kproj decodes, filters and projects the columns of NDJSON rows.
package main

import (
	"kpipe/internal/app"
	"kpipe/internal/transform"
)

func main() { app.Main(transform.Program()) }
