// Command kafka runs three Apache Kafka nodes until it is interrupted, so that many test runs can share them.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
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
	if len(args) != 1 {
		return errors.New(`give the folder that "make kafka" fills`)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	cluster, err := apache.Start(ctx, apache.Options{Home: args[0]})
	if err != nil {
		return err
	}
	fmt.Printf("export KPIPE_TEST_KAFKA=%s KPIPE_BROKERS=%s\n", cluster.Dir, cluster.Brokers())
	<-ctx.Done()
	return cluster.Close()
}
