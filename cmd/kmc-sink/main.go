// Command kmc-sink loads NDJSON rows into a MaxCompute table.
package main

import (
	"kpipe/internal/app"
	"kpipe/internal/load"
)

func main() { app.Main(load.Program()) }
