// Package schemaflags has the flags that say where schemas are. A program lists the groups that it takes.
package schemaflags

import (
	"github.com/urfave/cli/v2"

	"kpipe/internal/app"
	"kpipe/internal/schema"
)

const (
	registryCategory = "Schema registry"
	schemaCategory   = "Avro and Protobuf"
)

// Registry returns the flags that say where the schema registry is. Secrets have variables
// and no flags, since a command line is visible to every user of a machine.
func Registry() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Category: registryCategory, Name: "registry", EnvVars: []string{"KPIPE_REGISTRY"},
			Usage: "schema registry `URL`, or several with commas; log in with KPIPE_REGISTRY_AUTH=USER:PASSWORD, KPIPE_REGISTRY_TOKEN or USER:PASSWORD@ in the URL"},
		&cli.StringFlag{Category: registryCategory, Name: "registry-ca", EnvVars: []string{"KPIPE_REGISTRY_CA"}, TakesFile: true,
			Usage: "trust the PEM certificates in `FILE` for the registry or Stencil, in place of the system's"},
		&cli.StringFlag{Category: registryCategory, Name: "registry-cert", EnvVars: []string{"KPIPE_REGISTRY_CERT"}, TakesFile: true,
			Usage: "show the registry or Stencil the PEM client certificate in `FILE`"},
		&cli.StringFlag{Category: registryCategory, Name: "registry-key", EnvVars: []string{"KPIPE_REGISTRY_KEY"}, TakesFile: true,
			Usage: "`FILE` with that certificate's PEM key, if it is not in the same file"},
		&cli.DurationFlag{Category: registryCategory, Name: "registry-timeout", Value: schema.DefaultTimeout,
			Usage: "retry a call to the registry or Stencil for this `DURATION`, then stop the run"},
	}
}

// Proto returns the flags that give a Protobuf message type.
func Proto() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Category: schemaCategory, Name: "proto", TakesFile: true, Usage: "take Protobuf types from this .proto `FILE` (repeatable)"},
		&cli.StringSliceFlag{Category: schemaCategory, Name: "proto-path", TakesFile: true,
			Usage: "look for imports in `FOLDER` (repeatable), before the folder of each --proto file and the current one"},
		&cli.StringFlag{Category: schemaCategory, Name: "descriptor-set", TakesFile: true, Usage: "take Protobuf types from `FILE`, as made by protoc --include_imports -o"},
		&cli.StringSliceFlag{Category: schemaCategory, Name: "stencil-url",
			Usage: "take Protobuf types from the descriptor set at `URL` (repeatable); KPIPE_STENCIL_HEADERS='NAME: VALUE,...' adds request headers"},
		&cli.StringFlag{Category: schemaCategory, Name: "message", Usage: "`NAME` of the value's Protobuf message type; needless if there is only one"},
	}
}

// Avro returns the flag that gives an Avro schema.
func Avro() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Category: schemaCategory, Name: "avro-schema", TakesFile: true, Usage: "the value's Avro `SCHEMA`: a file, or the JSON itself"},
	}
}

// Key returns the flags that give the key a schema of its own.
func Key() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Category: schemaCategory, Name: "key-avro-schema", TakesFile: true, Usage: "the key's Avro `SCHEMA`: a file, or the JSON itself"},
		&cli.StringFlag{Category: schemaCategory, Name: "key-message", Usage: "`NAME` of the key's Protobuf message type"},
	}
}

// Writer returns the flags that say how a producer uses the registry.
func Writer() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Category: registryCategory, Name: "subject", Usage: "`SUBJECT` of the value's schema, in place of TOPIC-value"},
		&cli.StringFlag{Category: registryCategory, Name: "key-subject", Usage: "`SUBJECT` of the key's schema, in place of TOPIC-key"},
		&cli.BoolFlag{Category: registryCategory, Name: "no-register", Usage: "use only schemas that the registry already has"},
		&cli.BoolFlag{Category: registryCategory, Name: "bare", Usage: "write Avro or Protobuf with no schema id, even if a registry is set"},
	}
}

// Read reads and checks the flags of every group that the program has.
func Read(f *app.Flags) schema.Options {
	o := schema.Options{
		CAFile: f.String("registry-ca"), CertFile: f.String("registry-cert"), KeyFile: f.String("registry-key"),
		Timeout: f.Duration("registry-timeout"), NoRegister: f.Bool("no-register"),
		Protos: f.StringSlice("proto"), ProtoPaths: f.StringSlice("proto-path"),
		DescriptorSet: f.String("descriptor-set"), StencilURLs: f.StringSlice("stencil-url"),
		Key: readPart(f, schema.Key), Value: readPart(f, schema.Value),
	}
	if !f.Bool("bare") {
		o.Registry = f.String("registry")
	}
	const onePlace = "Protobuf types come from one place"
	f.Check(
		app.Excludes("proto", "descriptor-set stencil-url", onePlace),
		app.Excludes("descriptor-set", "stencil-url", onePlace),
		app.Needs("proto-path", "proto"),
		app.NotEmpty("descriptor-set avro-schema key-avro-schema"),
		app.OnlyIf("registry-timeout", o.Timeout > 0, "must be above zero"),
		// Without a registry, messages would be written with no schema id.
		app.OnlyIf("subject key-subject", o.Registry != "",
			"needs a schema registry: give --registry URL or set KPIPE_REGISTRY, and leave out --bare"),
	)
	return o
}

func readPart(f *app.Flags, part schema.Part) schema.PartOptions {
	return schema.PartOptions{
		Avro: f.String(part.Flag("avro-schema")), Message: f.String(part.Flag("message")), Subject: f.String(part.Flag("subject")),
	}
}
