// Command kcat-read reads Kafka ranges to NDJSON.
package main

import (
	"kpipe/internal/app"
	kafkasource "kpipe/internal/source/kafka"
)

func main() { app.Main(kafkasource.Program()) }
