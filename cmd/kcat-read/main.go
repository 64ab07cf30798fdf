// Command kcat-read reads Kafka ranges to NDJSON.
package main

import (
	"kpipe/internal/app"
	"kpipe/internal/read"
)

func main() { app.Main(read.Program()) }
