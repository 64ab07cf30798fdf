package kproj

import (
	"cmp"
	"slices"
	"strings"

	"kpipe/internal/app"
	"kpipe/internal/cli/schemaflags"
	"kpipe/internal/column"
	"kpipe/internal/format"
	"kpipe/internal/schema"
	"kpipe/internal/transform"
)

func readDecodings(f *app.Flags, o *transform.Options) {
	key, value := formatOf(f, schema.Key), formatOf(f, schema.Value)
	for _, name := range []string{key, value} {
		f.Refuse(name != "" && !slices.Contains(transform.FormatNames(), name),
			"unknown format %q; the formats are %s", name, strings.Join(transform.FormatNames(), ", "))
	}
	f.Refuse(format.IsChange(key), "--key-format: a key cannot be change data")
	either := func(name string) bool { return key == name || value == name }
	f.Check(
		onlyWith("delimiter", format.IsDelimited(key) || format.IsDelimited(value), "--format text, csv or tsv"),
		onlyWith("encoding", format.IsText(key) || format.IsText(value), "a --format that is text"),
		onlyWith("grok grok-define", either("grok"), "--format grok"),
		onlyWith("database table keep-ddl", format.IsChange(value), "a --format of change data"),
		onlyWith("avro-schema", value == "avro", "--format avro"),
		onlyWith("key-avro-schema", key == "avro", "--key-format avro"),
		onlyWith("proto proto-path descriptor-set stencil-url", either("protobuf"), "--format protobuf"),
		onlyWith("message", value == "protobuf", "--format protobuf"),
		onlyWith("key-message", key == "protobuf", "--key-format protobuf"),
	)
	o.Schemas = schemaflags.Read(f)
	o.Key, o.Value = readDecoding(f, schema.Key), readDecoding(f, schema.Value)
}

// formatOf returns the format that the flags name or imply, or nothing if no decoding is asked for.
func formatOf(f *app.Flags, part schema.Part) string {
	switch {
	case f.IsSet(part.Flag("format")):
		return cmp.Or(strings.ToLower(f.String(part.Flag("format"))), "json")
	case f.IsSet(part.Flag("fields")):
		return "json"
	case part == schema.Value && f.IsSet("encoding") && !f.IsSet("key-format"):
		return "string" // paths still work if the text is JSON
	}
	return ""
}

func readDecoding(f *app.Flags, part schema.Part) transform.DecodeOptions {
	o := &format.Options{
		Fields: app.Parsed(f, part.Flag("fields"), column.ParseFields), Delimiter: app.Parsed(f, "delimiter", format.ParseDelimiter),
		Encoding: f.String("encoding"), Grok: f.String("grok"), GrokDefinitions: map[string]string{},
		Database: app.Parsed(f, "database", wholeName), Table: app.Parsed(f, "table", wholeName), KeepDDL: f.Bool("keep-ddl"),
	}
	for _, definition := range f.StringSlice("grok-define") {
		name, pattern, found := strings.Cut(definition, "=")
		f.Refuse(!found, "--grok-define takes NAME=REGEX, not %q", definition)
		o.GrokDefinitions[name] = pattern
	}
	return transform.DecodeOptions{Format: formatOf(f, part), Options: o}
}
