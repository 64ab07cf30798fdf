package kmcsink

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"kpipe/internal/app"
	"kpipe/internal/cli/deliveryflags"
	"kpipe/internal/cli/schemaflags"
	mc "kpipe/internal/maxcompute"
	mcsink "kpipe/internal/sink/maxcompute"
	"kpipe/internal/sink/maxcompute/encode"
	"kpipe/internal/sink/maxcompute/upload"
	"kpipe/internal/stream"
	"kpipe/internal/table"
	"kpipe/internal/value"
)

func readOptions(f *app.Flags, times *value.TimeSettings) *mcsink.Options {
	o := &mcsink.Options{
		Service: readService(f), Shape: readShape(f), Encoding: readEncoding(f, times),
		Delivery: deliveryflags.Read(f), Schemas: schemaflags.Read(f),
		NewTable: mc.TableOptions{Lifecycle: count(f, "lifecycle", 0, 1<<30), Properties: pairs(f, "property")},
		DryRun:   f.Bool("dry-run"), AllowEmpty: f.Bool("allow-empty"), RefreshInterval: f.Duration("refresh-interval"),
	}
	protobuf, partitions := o.Shape.Protobuf != nil, &o.Shape.Partitioning
	o.Create = f.Bool("create") || protobuf
	o.Delivery.Interval = f.Duration("commit-interval")
	o.Delivery.Atomic = o.Delivery.Atomic || f.Bool("overwrite")
	o.Upload = upload.Options{
		Compression: app.Parsed(f, "compression", mc.ParseCompression), Parallel: count(f, "uploads", 1, 64),
		BlockBytes: size(f, "block-size", 64<<30), SpoolLimit: size(f, "spool-limit", 1<<50),
		Overwrite: f.Bool("overwrite"), Atomic: o.Delivery.Atomic,
	}
	f.Check(
		app.OnlyIf("request-timeout", o.Service.Timeout > 0, "must be above zero"),
		app.OnlyIf("by-position", !f.Bool("evolve") && len(o.Shape.Metadata.Columns) == 0, "goes with neither --evolve nor --metadata"),
		app.OnlyIf("by-position", !protobuf, "is for JSON rows, not Protobuf"),
		app.OnlyIf("message-from refresh-interval integer-type float-type double-type", protobuf,
			"is for Protobuf, which needs --proto, --descriptor-set, --stencil-url or --registry"),
		app.OnlyIf("partition-column", partitions.Column == "" || len(partitions.By) == 1, "needs one --partition-by"),
		app.OnlyIf("partition-unit", len(partitions.By) > 0, "needs --partition-by"),
		app.OnlyIf("overwrite", !f.Given("checkpoint"), "takes no --checkpoint: to repeat an overwrite, run it again"),
		app.OnlyIf("overwrite", len(partitions.By) == 0 || len(partitions.Specs) > 0, "with --partition-by needs a --partition for each partition to replace"),
		app.Needs("allow-empty", "overwrite"),
		app.OnlyIf("dry-run", !f.Given("checkpoint"), "takes no --checkpoint, which would count its rows as loaded"),
		app.OnlyIf("dry-run", !f.Given("pass-marks"), "takes no --pass-marks, which would count its rows as loaded"),
	)
	return o
}

func readService(f *app.Flags) mc.Config {
	f.Refuse(f.String("table") == "", "--table is needed")
	name := mc.TableName{Project: f.String("project"), Schema: f.String("schema")}
	switch parts := strings.SplitN(f.String("table"), ".", 3); len(parts) {
	case 1:
		name.Table = parts[0]
	case 2:
		name.Project, name.Table = parts[0], parts[1]
	default:
		f.Refuse(name.Schema != "" && name.Schema != parts[1], "--table and --schema name different schemas")
		name = mc.TableName{Project: parts[0], Schema: parts[1], Table: parts[2]}
	}
	f.Refuse(f.String("endpoint") == "", "--endpoint or KPIPE_MC_ENDPOINT is needed")
	f.Refuse(name.Project == "", "--project or KPIPE_MC_PROJECT is needed")
	f.Fail(name.Check())
	// A secret that came from a file may still have its line break.
	secret := func(name string) string { return strings.TrimSpace(os.Getenv("ALIBABA_CLOUD_" + name)) }
	credentials := mc.Credentials{
		AccessID: secret("ACCESS_KEY_ID"), Secret: secret("ACCESS_KEY_SECRET"), Token: secret("SECURITY_TOKEN"), Region: f.String("region"),
	}
	f.Refuse(credentials.AccessID == "" || credentials.Secret == "", "ALIBABA_CLOUD_ACCESS_KEY_ID and ALIBABA_CLOUD_ACCESS_KEY_SECRET must be set")
	return mc.Config{
		Endpoint: f.String("endpoint"), Tunnel: f.String("tunnel-endpoint"), Quota: f.String("quota"),
		Credentials: credentials, Table: name, Hints: pairs(f, "hint"), Limits: app.Parsed(f, "limits", mc.ParseLimits),
		Retries: count(f, "retries", 0, 1e6), Backoff: f.Duration("retry-backoff"), Timeout: f.Duration("request-timeout"),
	}
}

func readShape(f *app.Flags) table.Options {
	o := table.Options{
		EmptyAsNull: f.Bool("empty-as-null"), MaxDepth: count(f, "max-depth", 1, 100),
		TimestampType: columnType(f, "timestamp-type", value.Timestamp, value.TimestampTZ),
		Metadata:      table.Metadata{Namespace: columnName(f, "metadata-namespace")},
		Partitioning:  readPartitioning(f), Protobuf: readProtobuf(f),
		Limits: table.Limits{MaxColumns: mc.MaxColumns, MinBigInt: mc.MinBigInt, CheckName: mc.CheckName},
	}
	o.Evolve = f.Bool("evolve") || o.Protobuf != nil
	for _, text := range f.StringSlice("column") {
		name, typeName, ok := strings.Cut(text, ":")
		f.Refuse(!ok, "--column takes NAME:TYPE, not %q", text)
		t, err := mc.ParseDeclaredType(typeName)
		name = table.ColumnName(strings.TrimSpace(name))
		f.Invalid("column", cmp.Or(err, mc.CheckName(name)))
		f.Refuse(table.Index(o.Declared, name) >= 0, "--column declares %s twice; names ignore case", name)
		o.Declared = append(o.Declared, value.Field{Name: name, Type: t})
	}
	var err error
	o.Metadata.Columns, err = table.ParseMetadata(f.StringSlice("metadata"), o.TimestampType, mc.ParseDeclaredType)
	f.Invalid("metadata", err)
	return o
}

func readPartitioning(f *app.Flags) table.Partitioning {
	p := table.Partitioning{
		By: app.SplitList(f.StringSlice("partition-by")), Column: columnName(f, "partition-column"),
		Unit: table.Unit(app.Parsed(f, "partition-unit", mc.ParseTimeUnit)),
	}
	for _, text := range f.StringSlice("partition") {
		spec, err := table.ParseSpec(text)
		for _, item := range spec {
			err = cmp.Or(err, mc.CheckName(item.Column), mc.CheckPartitionValue([]byte(item.Value)))
		}
		f.Invalid("partition", err)
		p.Specs = append(p.Specs, spec)
	}
	return p
}

func readProtobuf(f *app.Flags) *table.Protobuf {
	// A registry in the environment is there for any program, and does not make this topic Protobuf.
	if !f.Typed("registry") && !slices.ContainsFunc([]string{"proto", "descriptor-set", "stencil-url", "message"}, f.IsSet) {
		return nil
	}
	from, known := map[string]stream.Attribute{"value": stream.Value, "key": stream.Key}[f.String("message-from")]
	f.Refuse(!known, "--message-from is value or key")
	return &table.Protobuf{
		From:       from,
		Int32Type:  columnType(f, "integer-type", value.Int, value.BigInt),
		FloatType:  columnType(f, "float-type", value.Float, value.Double, value.Decimal),
		DoubleType: columnType(f, "double-type", value.Double, value.Decimal),
	}
}

func readEncoding(f *app.Flags, times *value.TimeSettings) encode.Options {
	wallClock := func(text string) (*time.Time, error) {
		rule := times.Rule("", value.TimeFormat{})
		m, err := rule.Read([]byte(text), false, value.Timestamp)
		return new(m.Wall(times.Zone())), err
	}
	return encode.Options{
		IgnoreUnknown: f.Bool("ignore-unknown"), ByPosition: f.Bool("by-position"),
		Rounding: app.Parsed(f, "rounding", value.ParseRounding), MaxCellBytes: int(size(f, "max-cell-size", mc.MaxRowBytes)),
		Times: times, TimePrecision: app.Parsed(f, "time-precision", parsePrecision),
		MinTime: app.Parsed(f, "min-time", wallClock), MaxTime: app.Parsed(f, "max-time", wallClock),
		MaxPast: f.Duration("max-past"), MaxFuture: f.Duration("max-future"),
	}
}

func parsePrecision(name string) (time.Duration, error) {
	unit, ok := map[string]time.Duration{
		"nanos": time.Nanosecond, "micros": time.Microsecond, "millis": time.Millisecond,
		"seconds": time.Second, "minutes": time.Minute, "hours": time.Hour, "days": 24 * time.Hour,
	}[strings.ToLower(name)]
	if !ok {
		return 0, fmt.Errorf("%q is not nanos, micros, millis, seconds, minutes, hours or days", name)
	}
	return unit, nil
}

func within(f *app.Flags, name string, n, lowest, highest int64) int64 {
	f.Refuse(n < lowest || n > highest, "--%s: %d is not from %d to %d", name, n, lowest, highest)
	return n
}

func count(f *app.Flags, name string, lowest, highest int64) int {
	return int(within(f, name, int64(f.Int(name)), lowest, highest))
}

func size(f *app.Flags, name string, highest int64) int64 {
	return within(f, name, app.Parsed(f, name, app.ParseSize), 1, highest)
}

func pairs(f *app.Flags, name string) map[string]string {
	pairs := map[string]string{}
	for _, item := range f.StringSlice(name) {
		key, text, ok := strings.Cut(item, "=")
		f.Refuse(!ok || key == "", "--%s takes KEY=VALUE", name)
		pairs[key] = text
	}
	return pairs
}

// columnName reads a flag that names a column, or is empty.
func columnName(f *app.Flags, name string) string {
	text := f.String(name)
	if text != "" {
		f.Invalid(name, mc.CheckName(text))
	}
	return text
}

func columnType(f *app.Flags, name string, allowed ...value.Kind) value.Type {
	return app.Parsed(f, name, func(text string) (value.Type, error) {
		t, err := mc.ParseDeclaredType(text)
		if err == nil && (!slices.Contains(allowed, t.Kind) || t.IsDeclared()) {
			err = fmt.Errorf("%s is not one of the types that --help lists for it", text)
		}
		return t, err
	})
}
