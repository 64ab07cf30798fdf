package mcsink

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"kpipe/internal/app"
	"kpipe/internal/cli/deliveryflags"
	"kpipe/internal/column"
	"kpipe/internal/delivery"
	mc "kpipe/internal/maxcompute"
	"kpipe/internal/stream"
)

// defaultTimeKey names the partition column that a time is cut into.
const defaultTimeKey = "dt"

// config is the flags, checked. It does not change during a run.
type config struct {
	name    mc.TableName
	service mc.Config

	create, evolve, ignoreUnknown, byPosition, dryRun bool

	declared     []mc.Field
	tableOptions mc.TableOptions
	maxDepth     int
	metadata     []metadataColumn
	namespace    string
	protobuf     *protoOptions // nil if values are JSON

	zone             *time.Location
	timestampType    *mc.Type
	timePrecision    time.Duration
	minTime, maxTime *time.Time // wall clocks
	rounding         column.Rounding
	emptyAsNull      bool
	maxCell          int

	partitions         []partitionSpec
	partitionBy        []string
	partitionColumn    string
	partitionUnit      mc.TimeUnit // as given
	maxPast, maxFuture time.Duration

	upload     uploadOptions
	delivery   delivery.Options
	allowEmpty bool
}

func (c *config) unit() mc.TimeUnit { return cmp.Or(c.partitionUnit, mc.Day) }

// A flagReader keeps the first mistake among the flags that it reads.
type flagReader struct {
	*cli.Context
	typed func(flag string) bool
	err   error
}

func (r *flagReader) note(name string, err error) {
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("--%s: %w", name, err)
	}
}

func (r *flagReader) refuse(wrong bool, message string) {
	if wrong && r.err == nil {
		r.err = errors.New(message)
	}
}

// parsed reads a flag, or returns the zero value if it is empty and was not given.
func parsed[T any](r *flagReader, name string, parse func(string) (T, error)) (value T) {
	if text := r.String(name); text != "" || r.IsSet(name) {
		var err error
		value, err = parse(text)
		r.note(name, err)
	}
	return value
}

func (r *flagReader) within(name string, n, lowest, highest int64) int64 {
	if n < lowest || n > highest {
		r.note(name, fmt.Errorf("%d is not from %d to %d", n, lowest, highest))
	}
	return n
}

func (r *flagReader) count(name string, lowest, highest int64) int {
	return int(r.within(name, int64(r.Int(name)), lowest, highest))
}

func (r *flagReader) size(name string, highest int64) int64 {
	return r.within(name, parsed(r, name, app.ParseSize), 1, highest)
}

func (r *flagReader) pairs(name string) map[string]string {
	pairs := map[string]string{}
	for _, item := range r.StringSlice(name) {
		key, value, ok := strings.Cut(item, "=")
		r.refuse(!ok || key == "", "--"+name+" takes KEY=VALUE")
		pairs[key] = value
	}
	return pairs
}

func (r *flagReader) columnType(name string, allowed ...mc.Kind) *mc.Type {
	return parsed(r, name, func(text string) (*mc.Type, error) {
		t, err := mc.ParseDeclaredType(text)
		if err == nil && !slices.Contains(allowed, t.Kind) {
			err = fmt.Errorf("%s is not one of the types that --help lists for it", t)
		}
		return t, err
	})
}

func parseConfig(flags *cli.Context, typed func(flag string) bool) (*config, error) {
	r := &flagReader{Context: flags, typed: typed}
	c := &config{}
	c.readService(r)
	c.readValues(r)
	if r.err == nil {
		c.readColumns(r)
		c.readPartitions(r)
		c.readProtobuf(r)
		c.readDelivery(r)
	}
	return c, stream.Usage.Wrap(r.err)
}

func (c *config) readService(r *flagReader) {
	r.refuse(r.String("table") == "", "--table is needed")
	c.name = mc.TableName{Project: r.String("project"), Schema: r.String("schema")}
	switch parts := strings.SplitN(r.String("table"), ".", 3); len(parts) {
	case 1:
		c.name.Table = parts[0]
	case 2:
		c.name.Project, c.name.Table = parts[0], parts[1]
	default:
		r.refuse(c.name.Schema != "" && c.name.Schema != parts[1], "--table and --schema name different schemas")
		c.name = mc.TableName{Project: parts[0], Schema: parts[1], Table: parts[2]}
	}
	r.refuse(r.String("endpoint") == "", "--endpoint or KPIPE_MC_ENDPOINT is needed")
	r.refuse(c.name.Project == "", "--project or KPIPE_MC_PROJECT is needed")
	if r.err == nil {
		r.err = c.name.Check()
	}
	// A secret that came from a file may still have its line break.
	secret := func(name string) string { return strings.TrimSpace(os.Getenv("ALIBABA_CLOUD_" + name)) }
	credentials := mc.Credentials{
		AccessID: secret("ACCESS_KEY_ID"), Secret: secret("ACCESS_KEY_SECRET"), Token: secret("SECURITY_TOKEN"), Region: r.String("region"),
	}
	r.refuse(credentials.AccessID == "" || credentials.Secret == "", "ALIBABA_CLOUD_ACCESS_KEY_ID and ALIBABA_CLOUD_ACCESS_KEY_SECRET must be set")
	c.service = mc.Config{
		Endpoint: r.String("endpoint"), Tunnel: r.String("tunnel-endpoint"), Quota: r.String("quota"),
		Credentials: credentials, Table: c.name, Hints: r.pairs("hint"), Limits: parsed(r, "limits", mc.ParseLimits),
		Retries: r.count("retries", 0, 1e6), Backoff: r.Duration("retry-backoff"), Timeout: r.Duration("request-timeout"),
	}
	r.refuse(c.service.Timeout == 0, "--request-timeout must be above zero")
}

func (c *config) readValues(r *flagReader) {
	c.zone = parsed(r, "timezone", app.ParseZone)
	c.timestampType = r.columnType("timestamp-type", mc.TimestampNTZ, mc.Timestamp)
	c.timePrecision = parsed(r, "time-precision", parsePrecision)
	c.rounding = parsed(r, "rounding", column.ParseRounding)
	c.emptyAsNull = r.Bool("empty-as-null")
	c.maxCell = int(r.size("max-cell-size", mc.MaxRowBytes))
	bound := func(text string) (*time.Time, error) {
		at, err := column.ParseTimestamp([]byte(text), noZone)
		return new(wallClock(at, cmp.Or(c.zone, time.UTC))), err
	}
	c.minTime, c.maxTime = parsed(r, "min-time", bound), parsed(r, "max-time", bound)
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

func (c *config) readColumns(r *flagReader) {
	c.create, c.evolve, c.dryRun = r.Bool("create"), r.Bool("evolve"), r.Bool("dry-run")
	c.ignoreUnknown, c.byPosition = r.Bool("ignore-unknown"), r.Bool("by-position")
	c.maxDepth = r.count("max-depth", 1, 100)
	c.tableOptions = mc.TableOptions{Lifecycle: r.count("lifecycle", 0, 1<<30), Properties: r.pairs("property")}
	for _, text := range r.StringSlice("column") {
		name, typeName, ok := strings.Cut(text, ":")
		r.refuse(!ok, fmt.Sprintf("--column takes NAME:TYPE, not %q", text))
		t, err := mc.ParseDeclaredType(typeName)
		name = columnName(strings.TrimSpace(name))
		r.note("column", cmp.Or(err, mc.CheckName(name)))
		r.refuse(mc.FieldIndex(c.declared, name) >= 0, fmt.Sprintf("--column declares %s twice; names ignore case", name))
		c.declared = append(c.declared, mc.Field{Name: name, Type: t})
	}
	var err error
	c.metadata, err = parseMetadata(r.StringSlice("metadata"), c.timestampType)
	r.note("metadata", err)
	if c.namespace = r.String("metadata-namespace"); c.namespace != "" {
		r.note("metadata-namespace", mc.CheckName(c.namespace))
	}
	r.refuse(c.byPosition && (c.evolve || len(c.metadata) > 0), "--by-position goes with neither --evolve nor --metadata")
}

func (c *config) readPartitions(r *flagReader) {
	for _, text := range r.StringSlice("partition") {
		spec, err := parsePartitionSpec(text)
		r.note("partition", err)
		c.partitions = append(c.partitions, spec)
	}
	c.partitionBy = app.SplitList(r.StringSlice("partition-by"))
	if c.partitionColumn = r.String("partition-column"); c.partitionColumn != "" {
		r.note("partition-column", mc.CheckName(c.partitionColumn))
		r.refuse(len(c.partitionBy) != 1, "--partition-column needs one --partition-by")
	}
	c.partitionUnit = parsed(r, "partition-unit", mc.ParseTimeUnit)
	r.refuse(c.partitionUnit != "" && len(c.partitionBy) == 0, "--partition-unit needs --partition-by")
	c.maxPast, c.maxFuture = r.Duration("max-past"), r.Duration("max-future")
}

// readProtobuf leaves fetching the descriptors to the caller.
func (c *config) readProtobuf(r *flagReader) {
	// A registry in the environment is there for any program, and does not make this topic Protobuf.
	if !r.typed("registry") && !slices.ContainsFunc([]string{"proto", "descriptor-set", "stencil-url", "message"}, r.IsSet) {
		for _, name := range []string{"message-from", "refresh-interval", "integer-type", "float-type", "double-type"} {
			r.refuse(r.IsSet(name), "--"+name+" is for Protobuf, which needs --proto, --descriptor-set, --stencil-url or --registry")
		}
		return
	}
	r.refuse(c.byPosition, "--by-position is for JSON rows, not Protobuf")
	c.create, c.evolve = true, true
	c.protobuf = &protoOptions{
		from:       stream.Value,
		refresh:    r.Duration("refresh-interval"),
		int32Type:  r.columnType("integer-type", mc.Int, mc.BigInt),
		floatType:  r.columnType("float-type", mc.Float, mc.Double, mc.Decimal),
		doubleType: r.columnType("double-type", mc.Double, mc.Decimal),
	}
	if from := r.String("message-from"); from == "key" {
		c.protobuf.from = stream.Key
	} else {
		r.refuse(from != "value", "--message-from is value or key")
	}
}

func (c *config) readDelivery(r *flagReader) {
	shared := &app.Flags{Context: r.Context}
	c.delivery = deliveryflags.Read(shared)
	r.err = cmp.Or(r.err, shared.Err())
	overwrite := r.Bool("overwrite")
	c.allowEmpty = r.Bool("allow-empty")
	c.delivery.Interval = r.Duration("commit-interval")
	c.delivery.Atomic = c.delivery.Atomic || overwrite
	r.refuse(overwrite && c.delivery.Path != "", "--overwrite takes no --checkpoint: to repeat an overwrite, run it again")
	r.refuse(overwrite && len(c.partitionBy) > 0 && len(c.partitions) == 0,
		"--overwrite with --partition-by needs a --partition for each partition to replace")
	r.refuse(c.allowEmpty && !overwrite, "--allow-empty needs --overwrite")
	r.refuse(c.dryRun && c.delivery.Path != "", "--dry-run takes no --checkpoint, which would count its rows as loaded")
	r.refuse(c.dryRun && c.delivery.PassMarks, "--dry-run takes no --pass-marks, which would count its rows as loaded")
	c.upload = uploadOptions{
		compression: parsed(r, "compression", mc.ParseCompression),
		parallel:    r.count("uploads", 1, 64),
		blockBytes:  r.size("block-size", 64<<30),
		spoolLimit:  r.size("spool-limit", 1<<50),
		overwrite:   overwrite,
		atomic:      c.delivery.Atomic,
	}
}
