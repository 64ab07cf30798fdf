// Package kafkaflags has the connection flags that kcat-read and kwrite share.
package kafkaflags

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"kpipe/internal/app"
	"kpipe/internal/kafka/config"
	"kpipe/internal/kafka/connect"
)

// Flags returns the connection flags. Their variables are read here and not by
// the flag parser, because a file named by a flag ranks between the two.
func Flags() []cli.Flag {
	const category = "Connection"
	return []cli.Flag{
		&cli.StringFlag{Category: category, Name: "brokers", Aliases: []string{"b"}, Usage: "brokers to start from, as `HOST:PORT,...` [$KPIPE_BROKERS]"},
		&cli.StringSliceFlag{Category: category, Name: "config", Aliases: []string{"F"}, TakesFile: true, Usage: "read client properties, in Java's or librdkafka's names, from `FILE`; a later one wins [$KPIPE_CONFIG]"},
		&cli.StringFlag{Category: category, Name: "profile", Usage: "read kpipe/`NAME`.properties in the user's configuration folder [$KPIPE_PROFILE]"},
		&cli.StringSliceFlag{Category: category, Name: "property", Aliases: []string{"X"}, Usage: "set the client property `NAME=VALUE`; keep secrets in a file, or in the properties text of $KPIPE_PROPERTIES"},
		&cli.StringFlag{Category: category, Name: "client", Usage: "the Kafka `CLIENT`: librdkafka, or go, which Kerberos always uses [$KPIPE_CLIENT]", DefaultText: connect.DefaultClient},
		&cli.StringFlag{Category: category, Name: "keytab", TakesFile: true, Usage: "log in through Kerberos with the keys in `FILE`"},
		&cli.StringFlag{Category: category, Name: "principal", Usage: "log in through Kerberos as `NAME`, from --keytab or the ticket cache"},
		&cli.DurationFlag{Category: category, Name: "connect-timeout", Value: 10 * time.Second, Usage: "give up on reaching the cluster after `DURATION`"},
	}
}

// Read reads those flags. The program's own flags that stand for properties rank with --brokers.
func Read(f *app.Flags, own ...[]config.Property) connect.Options {
	o := connect.Options{Client: f.String("client"), PreferredClient: os.Getenv("KPIPE_CLIENT"), Timeout: f.Duration("connect-timeout")}
	f.Refuse(o.Timeout == 0, "--connect-timeout must be more than 0")
	o.Properties = gather(f, slices.Concat(own...))
	return o
}

// AsProperty returns the property that a flag stands for, if the flag has a value.
func AsProperty(f *app.Flags, flag, property string) []config.Property {
	return ifSet(property, f.String(flag), "--"+flag)
}

// gather lists the properties of every source, the weakest first.
func gather(flags *app.Flags, own []config.Property) (all []config.Property) {
	rank := 0
	add := func(list []config.Property, err error) {
		rank++
		for _, p := range list {
			p.Rank = rank
			all = append(all, p)
		}
		flags.Fail(err)
	}
	add(readProfile(flags.Files, os.Getenv("KPIPE_PROFILE")))
	if path := os.Getenv("KPIPE_CONFIG"); path != "" {
		add(config.ReadFile(flags.Files, path))
	}
	add(config.Parse(os.Getenv("KPIPE_PROPERTIES"), "KPIPE_PROPERTIES"))
	add(ifSet("bootstrap.servers", os.Getenv("KPIPE_BROKERS"), "KPIPE_BROKERS"), nil)
	add(readProfile(flags.Files, flags.String("profile")))
	for _, path := range flags.StringSlice("config") {
		add(config.ReadFile(flags.Files, path))
	}
	add(parsePairs(flags.StringSlice("property")))
	add(slices.Concat(kerberos(flags), AsProperty(flags, "brokers", "bootstrap.servers"), own), nil)
	return all
}

func ifSet(name, value, origin string) []config.Property {
	if value == "" {
		return nil
	}
	return []config.Property{{Name: name, Value: value, Origin: origin}}
}

func kerberos(flags *app.Flags) []config.Property {
	list := append(AsProperty(flags, "keytab", "sasl.kerberos.keytab"), AsProperty(flags, "principal", "sasl.kerberos.principal")...)
	if len(list) > 0 {
		list = append(list, config.Property{Name: "sasl.mechanism", Value: config.GSSAPI, Origin: list[0].Origin, Implied: true})
	}
	return list
}

func parsePairs(pairs []string) (list []config.Property, err error) {
	for i, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("-X takes NAME=VALUE, and number %d has no =", i+1)
		}
		name = strings.TrimSpace(name)
		if !strings.HasSuffix(name, "password") {
			value = strings.TrimSpace(value)
		}
		list = append(list, config.Property{Name: name, Value: value, Origin: "-X"})
	}
	return list, nil
}

func readProfile(files *app.Files, name string) ([]config.Property, error) {
	if name == "" {
		return nil, nil
	}
	if filepath.Base(name) != name {
		return nil, fmt.Errorf("a profile is a name, not a path like %s: use --config for a file", name)
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return nil, fmt.Errorf("profile %s: %w", name, err)
	}
	const extension = ".properties"
	path := filepath.Join(dir, "kpipe", name+extension)
	list, err := config.ReadFile(files, path)
	if !errors.Is(err, fs.ErrNotExist) {
		return list, err
	}
	others, _ := fs.Glob(os.DirFS(filepath.Dir(path)), "*"+extension) // the pattern is valid
	return nil, fmt.Errorf("no profile %s: %s does not exist (profiles: %s)",
		name, path, cmp.Or(strings.ReplaceAll(strings.Join(others, ", "), extension, ""), "none"))
}
