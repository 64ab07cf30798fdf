// Command kcat-read reads Kafka ranges to NDJSON.
package main

import (
	"kpipe/internal/app"
	"kpipe/internal/cli/kcatread"
)

func main() { app.Main(kcatread.Program()) }
