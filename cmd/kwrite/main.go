// Command kwrite writes NDJSON to Kafka.
package main

import (
	"kpipe/internal/app"
	kafkasink "kpipe/internal/sink/kafka"
)

func main() { app.Main(kafkasink.Program()) }
