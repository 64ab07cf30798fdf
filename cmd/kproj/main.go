// Kproj decodes, filters and projects the columns of NDJSON rows.
package main

import (
	"kpipe/internal/app"
	"kpipe/internal/project"
)

func main() { app.Main(project.Program()) }
