// Command kafka does the Makefile's work on the Apache Kafka in a folder.
//
//	kafka archive FOLDER    makes its JVMs start faster
//	kafka serve FOLDER      runs three nodes until it is interrupted, so that many test runs can share them
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"kpipe/internal/testenv/apache"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "kafka:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	command := map[string]func(context.Context, string) error{"archive": apache.ArchiveClasses, "serve": serve}
	if len(args) != 2 || command[args[0]] == nil {
		return errors.New("usage: kafka archive|serve FOLDER")
	}
	home, err := filepath.Abs(args[1])
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return command[args[0]](ctx, home)
}

func serve(ctx context.Context, home string) error {
	cluster, err := apache.Start(ctx, apache.Options{Home: home})
	if err != nil {
		return err
	}
	fmt.Printf("export KPIPE_TEST_KAFKA=%s KPIPE_BROKERS=%s\n", cluster.Dir, cluster.Brokers())
	<-ctx.Done()
	return cluster.Close()
}
