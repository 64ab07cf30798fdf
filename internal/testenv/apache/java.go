package apache

import (
	"os"
	"path/filepath"
	"slices"
)

const driversJar = "drivers.jar"

// SmallJVM are the flags of a JVM that starts quickly and shares few cores with others.
var SmallJVM = []string{"-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}

// Java returns the command line that runs a class of interop/kafka, or of Kafka itself.
func Java(home string, flags []string, class string, args ...string) []string {
	classPath := filepath.Join(home, driversJar) + string(os.PathListSeparator) + filepath.Join(home, "libs", "*")
	logging := []string{
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-Dorg.slf4j.simpleLogger.log.kafka.authorizer.logger=info",
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
	}
	return slices.Concat([]string{"java", "-cp", classPath}, logging, flags, []string{class}, args)
}
