// Command kmc-sink loads NDJSON rows into a MaxCompute table.
package main

import (
	"kpipe/internal/app"
	"kpipe/internal/cli/kmcsink"
)

func main() { app.Main(kmcsink.Program()) }
