package app

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
)

// normalize rewrites a command line into the one form that the flag parser reads rightly: each flag
// as --name=value under its main name, with whole numbers in plain decimal, and the arguments apart.
func normalize(p Program, args []string) (flags, rest []string, err error) {
	known := append(p.allFlags(), &cli.BoolFlag{Name: "help", Aliases: []string{"h"}}, &cli.BoolFlag{Name: "version"})
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			break
		}
		if len(arg) < 2 || arg[0] != '-' {
			rest = append(rest, arg)
			if p.Wraps {
				break
			}
			continue
		}
		f, value, hasValue, err := findFlag(known, arg)
		if err != nil {
			return nil, nil, err
		}
		name := "--" + f.Names()[0]
		if _, isBool := f.(*cli.BoolFlag); isBool && !hasValue {
			value = "true"
		} else if !hasValue {
			if len(args) == 0 {
				return nil, nil, fmt.Errorf("%s needs a value", name)
			}
			value, args = args[0], args[1:]
		}
		if value, err = plainValue(f, value); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", name, err)
		}
		flags = append(flags, name+"="+value)
	}
	return flags, append(rest, args...), nil
}

func findFlag(known []cli.Flag, arg string) (f cli.Flag, value string, hasValue bool, err error) {
	named := func(name string) int {
		return slices.IndexFunc(known, func(f cli.Flag) bool { return slices.Contains(f.Names(), name) })
	}
	name, value, hasValue := strings.Cut(strings.TrimPrefix(arg[1:], "-"), "=")
	if i := named(name); i >= 0 {
		return known[i], value, hasValue, nil
	}
	if i := named(arg[1:2]); i >= 0 { // as in -n1
		if _, isBool := known[i].(*cli.BoolFlag); !isBool {
			return known[i], arg[2:], true, nil
		}
	}
	typed, _, _ := strings.Cut(arg, "=")
	if near := cli.SuggestFlag(known, name, true); len(name) > 1 && near != "" {
		return nil, "", false, fmt.Errorf("unknown flag %s; did you mean %s?", typed, near)
	}
	return nil, "", false, fmt.Errorf("unknown flag %s", typed)
}

func plainValue(f cli.Flag, value string) (string, error) {
	switch f.(type) {
	case *cli.IntFlag, *cli.Int64Flag, *cli.UintFlag, *cli.Uint64Flag:
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			return "", fmt.Errorf("%q is not a whole number", value)
		}
		return strconv.FormatInt(n, 10), nil
	case *cli.DurationFlag:
		d, err := ParseDuration(value)
		return d.String(), err
	}
	return value, nil
}
