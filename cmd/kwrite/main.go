// Command kwrite writes NDJSON to Kafka.
package main

import (
	"kpipe/internal/app"
	"kpipe/internal/write"
)

func main() { app.Main(write.Program()) }
