// Command kjob prints or runs the job file of another system as a pipeline.
package main

import (
	"kpipe/internal/app"
	"kpipe/internal/cli/kjob"
)

func main() { app.Main(kjob.Program()) }
