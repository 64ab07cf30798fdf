package transform

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"kpipe/internal/app"
	"kpipe/internal/column"
	"kpipe/internal/format"
	"kpipe/internal/format/avro"
	"kpipe/internal/format/protobuf"
	"kpipe/internal/format/registry"
	"kpipe/internal/schema"
	"kpipe/internal/stream"
)

// A decoding reads a row's key or its value.
type decoding struct {
	format.Decoder
	name    string
	options format.Options
	changes bool
	typed   bool // base64 forms in the result are bytes
	// unknown counts the Protobuf messages with fields that their type lacks.
	unknown interface{ Unknown() int64 }
}

// result leaves the JSON text null undecoded, since as a value it would become a tombstone.
func (d *decoding) result(decoded []byte) []byte {
	if d.name == "json" && stream.IsNull(decoded) {
		return nil
	}
	return decoded
}

func formatNames() []string { return append(format.Names(), "avro", "protobuf", "registry") }

// formatOf returns the format that the flags name or imply, or nothing if no decoding is asked for.
func formatOf(f *cli.Context, part schema.Part) string {
	switch {
	case f.IsSet(part.Flag("format")):
		return cmp.Or(strings.ToLower(f.String(part.Flag("format"))), "json")
	case f.IsSet(part.Flag("fields")):
		return "json"
	case part == schema.Value && f.IsSet("encoding") && !f.IsSet("key-format"):
		return "string" // into which paths still look
	}
	return ""
}

func openDecodings(env *app.Env) (key, value *decoding, err error) {
	f := env.Flags.Context
	keyFormat, valueFormat := formatOf(f, schema.Key), formatOf(f, schema.Value)
	for _, name := range []string{keyFormat, valueFormat} {
		if name != "" && !slices.Contains(formatNames(), name) {
			return nil, nil, fmt.Errorf("unknown format %q; the formats are %s", name, strings.Join(formatNames(), ", "))
		}
	}
	if format.IsChange(keyFormat) {
		return nil, nil, errors.New("--key-format: a key cannot be change data")
	}
	either := func(name string) bool { return keyFormat == name || valueFormat == name }
	if err := cmp.Or(
		onlyWith(f, format.IsDelimited(keyFormat) || format.IsDelimited(valueFormat), "--format text, csv or tsv", "delimiter"),
		onlyWith(f, format.IsText(keyFormat) || format.IsText(valueFormat), "a --format that is text", "encoding"),
		onlyWith(f, either("grok"), "--format grok", "grok", "grok-define"),
		onlyWith(f, format.IsChange(valueFormat), "a --format of change data", "database", "table", "keep-ddl"),
		onlyWith(f, valueFormat == "avro", "--format avro", "avro-schema"),
		onlyWith(f, keyFormat == "avro", "--key-format avro", "key-avro-schema"),
		onlyWith(f, either("protobuf"), "--format protobuf", "proto", "proto-path", "descriptor-set", "stencil-url"),
		onlyWith(f, valueFormat == "protobuf", "--format protobuf", "message"),
		onlyWith(f, keyFormat == "protobuf", "--key-format protobuf", "key-message"),
	); err != nil {
		return nil, nil, err
	}
	var sources *schema.Sources
	if either("avro") || either("protobuf") || either("registry") {
		if sources, err = schema.Open(env.Context, f, app.ReadConfig); err != nil {
			return nil, nil, err
		}
	}
	if key, err = openDecoding(f, sources, schema.Key); err != nil {
		return nil, nil, err
	}
	value, err = openDecoding(f, sources, schema.Value)
	return key, value, err
}

func openDecoding(f *cli.Context, sources *schema.Sources, part schema.Part) (d *decoding, err error) {
	d = &decoding{name: formatOf(f, part)}
	if d.name == "" {
		return nil, nil
	}
	if err := readOptions(f, part, &d.options); err != nil {
		return nil, err
	}
	d.changes, d.typed = format.IsChange(d.name), d.name != "json" || d.options.Fields != nil
	switch d.name {
	case "avro":
		d.Decoder, err = avro.Open(sources, part)
	case "protobuf":
		d.Decoder, err = protobuf.Open(sources, part)
	case "registry":
		d.Decoder, err = registry.NewDecoder(sources)
	default:
		if d.Decoder, err = format.New(d.name, &d.options); err != nil {
			return nil, fmt.Errorf("--%s %s: %w", part.Flag("format"), d.name, err)
		}
		return d, nil
	}
	d.unknown, _ = d.Decoder.(interface{ Unknown() int64 })
	d.Decoder = d.options.WithFields(d.Decoder)
	return d, err
}

func readOptions(f *cli.Context, part schema.Part, o *format.Options) (err error) {
	o.Encoding, o.Grok, o.KeepDDL = f.String("encoding"), f.String("grok"), f.Bool("keep-ddl")
	if flag := part.Flag("fields"); f.IsSet(flag) {
		if o.Fields, err = column.ParseFields(f.String(flag)); err != nil {
			return fmt.Errorf("--%s: %w", flag, err)
		}
	}
	if o.Delimiter, err = delimiter(f, "delimiter"); err != nil {
		return err
	}
	o.GrokDefinitions = map[string]string{}
	for _, definition := range f.StringSlice("grok-define") {
		name, pattern, found := strings.Cut(definition, "=")
		if !found {
			return fmt.Errorf("--grok-define takes NAME=REGEX, not %q", definition)
		}
		o.GrokDefinitions[name] = pattern
	}
	if o.Database, err = wholeName(f, "database"); err != nil {
		return err
	}
	o.Table, err = wholeName(f, "table")
	return err
}

// delimiter returns nothing if the flag is not given.
func delimiter(f *cli.Context, flag string) (string, error) {
	if !f.IsSet(flag) {
		return "", nil
	}
	text, err := format.ParseDelimiter(f.String(flag))
	if err != nil {
		return "", fmt.Errorf("--%s: %w", flag, err)
	}
	return text, nil
}
