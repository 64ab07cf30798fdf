// Command kmc-sink loads NDJSON rows into a MaxCompute table.
package main

import (
	"kpipe/internal/app"
	mcsink "kpipe/internal/sink/maxcompute"
)

func main() { app.Main(mcsink.Program()) }
