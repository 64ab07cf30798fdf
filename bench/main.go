// Command bench times the programs against their peers, on the same data in one run, after
// checking that their outputs agree. It prints Markdown. Run it with make bench.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A bench holds what every comparison needs. Its methods panic on failure, which main reports.
type bench struct {
	ctx     context.Context
	records int
	runs    int
	dir     string
	env     []string
	brokers string
	admin   *kadm.Client
	prefix  string          // of the topics, so that an outside cluster's own are left alone
	made    map[string]bool // the topics and files that exist
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func main() {
	b := &bench{prefix: fmt.Sprintf("kpipe-bench-%d-", os.Getpid()), made: map[string]bool{}}
	flag.IntVar(&b.records, "records", 2_000_000, "how many events")
	flag.IntVar(&b.runs, "runs", 3, "timed runs of each contender")
	only := flag.String("only", "", "run the comparisons whose name matches this")
	flag.Parse()
	defer func() {
		switch f := recover().(type) {
		case nil:
		case failure:
			fmt.Fprintln(os.Stderr, "bench:", f)
			os.Exit(1)
		default:
			panic(f)
		}
	}()
	var stop context.CancelFunc
	b.ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	chosen := must(regexp.Compile(*only))
	for _, peer := range []string{"kcat", "jq"} {
		must(exec.LookPath(peer))
	}
	b.dir = must(os.MkdirTemp("", "kpipe-bench"))
	defer func() { check(os.RemoveAll(b.dir)) }()
	defer b.startSandbox()()
	client := must(kgo.NewClient(kgo.SeedBrokers(strings.Split(b.brokers, ",")...)))
	defer client.Close()
	b.admin = kadm.NewClient(client)
	defer b.dropTopics()

	fmt.Printf("%d records, medians of %d runs, %d cores, %s\n", b.records, b.runs, runtime.NumCPU(), runtime.Version())
	for _, c := range comparisons {
		if chosen.MatchString(c.name) {
			fmt.Printf("\n### %s\n\n", c.title)
			c.run(b)
		}
	}
}

// startSandbox starts the services. With KPIPE_TEST_BROKERS, its broker goes unused.
func (b *bench) startSandbox() (stop func()) {
	sandbox := exec.Command("ksandbox", "run", "--", "sh", "-c", "env; echo ready; read end")
	hold, out := must(sandbox.StdinPipe()), must(sandbox.StdoutPipe())
	sandbox.Stderr, sandbox.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setpgid: true}
	check(sandbox.Start())
	for lines := bufio.NewScanner(out); lines.Scan() && lines.Text() != "ready"; {
		b.env = append(b.env, lines.Text())
		if brokers, ok := strings.CutPrefix(lines.Text(), "KPIPE_BROKERS="); ok {
			b.brokers = brokers
		}
	}
	if outside := os.Getenv("KPIPE_TEST_BROKERS"); outside != "" {
		b.brokers = outside
	}
	b.env = append(b.env, "KPIPE_BROKERS="+b.brokers, "KPIPE_CLIENT=librdkafka", "T="+b.prefix)
	return func() {
		_, err := hold.Write([]byte("\n"))
		check(errors.Join(err, sandbox.Wait()))
	}
}
