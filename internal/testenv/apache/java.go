package apache

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const (
	driversJar   = "drivers.jar"
	classArchive = "classes.jsa"
)

// SmallJVM are the flags of a JVM that starts quickly and shares few cores with others.
var SmallJVM = []string{"-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}

// Java returns the command line that runs a class of interop/kafka, or of Kafka itself.
func Java(home string, flags []string, class string, args ...string) []string {
	classPath := filepath.Join(home, driversJar) + string(os.PathListSeparator) + filepath.Join(home, "libs", "*")
	common := []string{
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-Dorg.slf4j.simpleLogger.log.kafka.authorizer.logger=info",
		"-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
	}
	archive := filepath.Join(home, classArchive)
	if _, err := os.Stat(archive); err == nil {
		common = append(common, "-XX:SharedArchiveFile="+archive)
	}
	return slices.Concat([]string{"java", "-cp", classPath}, common, flags, []string{class}, args)
}

// ArchiveClasses runs a node once and keeps the classes that it loaded, with which later JVMs start faster.
func ArchiveClasses(ctx context.Context, home string) error {
	archive := filepath.Join(home, classArchive)
	if err := os.Remove(archive); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	flags := append(slices.Clone(SmallJVM), "-XX:ArchiveClassesAtExit="+archive+".new")
	c, err := Start(ctx, Options{Home: home, Nodes: 1, JVM: flags})
	if err != nil {
		return err
	}
	c.Nodes[0].Shutdown()
	return errors.Join(os.Rename(archive+".new", archive), c.Close())
}
