// Command kwrite writes NDJSON to Kafka.
package main

import (
	"kpipe/internal/app"
	"kpipe/internal/cli/kwrite"
)

func main() { app.Main(kwrite.Program()) }
