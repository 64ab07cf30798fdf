// Command ksandbox runs a throwaway Kafka, schema registry and MaxCompute stand-in.
package main

import (
	"kpipe/internal/app"
	"kpipe/internal/sandbox"
)

func main() { app.Main(sandbox.Program()) }
