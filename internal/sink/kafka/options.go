package kafkasink

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"kpipe/internal/app"
	"kpipe/internal/cli/deliveryflags"
	"kpipe/internal/column"
	"kpipe/internal/delivery"
	"kpipe/internal/format"
	"kpipe/internal/stream"
)

// A mode is the format in which a value is built from columns.
type mode string

const (
	noMode        mode = ""
	textMode      mode = "text"
	jsonMode      mode = "json"
	avroMode      mode = "avro"
	protobufMode  mode = "protobuf"
	dataWorksMode mode = "dataworks_json"
	canalMode     mode = "canal_json"
	debeziumMode  mode = "debezium_json"
)

func (m mode) changes() bool { return m == dataWorksMode || m == canalMode || m == debeziumMode }

// named reports whether the format knows columns only by their names.
func (m mode) named() bool { return m != noMode && m != textMode && m != jsonMode }

// flagModes lists the flags that mean something only in some modes.
var flagModes = []struct {
	flags string
	modes []mode
}{
	{"column", []mode{jsonMode}},
	{"delimiter", []mode{textMode}},
	{"value", []mode{noMode, textMode, jsonMode, avroMode, protobufMode}},
	{"value-type null-value conversion", []mode{noMode, textMode, jsonMode}},
	{"avro-schema key-avro-schema", []mode{avroMode}},
	{"proto proto-path descriptor-set stencil-url message key-message", []mode{protobufMode}},
	{"subject key-subject no-register bare", []mode{avroMode, protobufMode}},
	{"primary-key database table snapshot split-updates", []mode{dataWorksMode, canalMode, debeziumMode}},
	{"db-type", []mode{dataWorksMode, debeziumMode}},
	{"heartbeat", []mode{dataWorksMode}},
	{"envelope", []mode{debeziumMode}},
}

// options are the flags, checked. For bytes, nil means that the flag was not given.
type options struct {
	started time.Time

	topic         string
	topicFrom     *ref
	createTopic   int32
	partition     int32
	keepPartition bool
	headers       []stream.Header
	timestamp     *ref
	stampNow      bool

	mode               mode
	names              []jsonColumn
	key                []*ref
	value              *ref
	keyType, valueType serializer
	encodedKey         bool // the key is in the mode's format too
	nullKey, nullValue []byte
	delimiter          []byte
	conversion         conversion
	fields             map[string]*field
	declared           []*field // the same, in order
	zone               *time.Location
	changes            changeOptions

	rate, byteRate float64
	maxRecords     int64
	delivery       delivery.Options

	refs      []*ref
	sightings []*sighting
}

func parseOptions(flags *cli.Context) (*options, error) {
	o := &options{started: time.Now(), partition: anyPartition}
	for _, parse := range []func(*cli.Context) error{o.parseMode, o.parsePlace, o.parseTypes, o.parseParts, o.parseChanges, o.parseSending} {
		if err := parse(flags); err != nil {
			return nil, stream.Usage.Wrap(err)
		}
	}
	return o, nil
}

// choose reads a flag that takes one of a few words, in any case.
func choose[T ~string](flag, text string, choices ...T) (T, error) {
	if i := slices.IndexFunc(choices, func(c T) bool { return strings.EqualFold(string(c), text) }); i >= 0 {
		return choices[i], nil
	}
	return "", fmt.Errorf("--%s is %s, not %q", flag, either(choices), text)
}

func either[T ~string](choices []T) string {
	var words []string
	for _, c := range choices {
		if c != "" {
			words = append(words, string(c))
		}
	}
	last := len(words) - 1
	return strings.TrimPrefix(strings.Join(words[:last], ", ")+" or "+words[last], " or ")
}

func (o *options) parseMode(flags *cli.Context) (err error) {
	o.mode, err = choose("mode", flags.String("mode"), noMode, textMode, jsonMode, avroMode, protobufMode, dataWorksMode, canalMode, debeziumMode)
	if err != nil {
		return err
	}
	for _, group := range flagModes {
		for name := range strings.FieldsSeq(group.flags) {
			switch {
			case !flags.IsSet(name) || slices.Contains(group.modes, o.mode):
			case group.modes[0] == noMode:
				return fmt.Errorf("--%s means nothing in --mode %s", name, o.mode)
			default:
				return fmt.Errorf("--%s needs --mode %s", name, either(group.modes))
			}
		}
	}
	return nil
}

func (o *options) parsePlace(flags *cli.Context) (err error) {
	if o.topicFrom, err = o.refFlag(flags, "topic-from"); err != nil {
		return err
	}
	if o.topic = flags.String("topic"); flags.IsSet("topic") {
		if err := checkTopicName(o.topic); err != nil {
			return fmt.Errorf("--topic: %w", err)
		}
	}
	create, partition := flags.Int("create-topic"), flags.Int("partition")
	o.createTopic, o.keepPartition = int32(create), flags.Bool("keep-partition")
	switch {
	case o.topic == "" && o.topicFrom == nil && !flags.Bool("check"):
		return errors.New("name a topic with -t, or take each row's with --topic-from __topic__")
	case flags.IsSet("create-topic") && (create < 1 || create > math.MaxInt32):
		return fmt.Errorf("--create-topic takes a number of partitions, 1 or more, not %d", create)
	case partition < 0 || partition > math.MaxInt32:
		return fmt.Errorf("--partition is a number from 0, not %d", partition)
	case flags.IsSet("partition") && o.keepPartition:
		return errors.New("--partition and --keep-partition exclude each other")
	case flags.IsSet("partition"):
		o.partition = int32(partition)
	}
	for _, header := range flags.StringSlice("header") {
		name, value, found := strings.Cut(header, "=")
		if !found {
			return fmt.Errorf("--header takes NAME=VALUE, and %.20q has no =", name)
		}
		o.headers = append(o.headers, stream.Header{Key: []byte(name), Value: []byte(value)})
	}
	if o.stampNow = flags.String("timestamp") == "now"; !o.stampNow {
		o.timestamp, err = o.refFlag(flags, "timestamp")
	}
	return err
}

func (o *options) parseTypes(flags *cli.Context) (err error) {
	if o.conversion, err = choose("conversion", flags.String("conversion"), unconverted, offline, realtime); err != nil {
		return err
	}
	if o.zone, err = app.ParseZone(flags.String("timezone")); err != nil {
		return fmt.Errorf("--timezone: %w", err)
	}
	for _, text := range flags.StringSlice("column") {
		c := jsonColumn{name: []byte(text)}
		if i := strings.LastIndexByte(text, ':'); i >= 0 {
			if c.as, err = choose("column's type", text[i+1:], jsonTypes...); err != nil && i < len(text)-1 {
				return fmt.Errorf("%w; a name that holds a colon needs one more at its end", err)
			}
			c.name = c.name[:i]
		}
		if len(c.name) == 0 || !utf8.Valid(c.name) {
			return fmt.Errorf("--column %q needs a name, in UTF-8", text)
		}
		if slices.ContainsFunc(o.names, func(earlier jsonColumn) bool { return string(earlier.name) == string(c.name) }) {
			return fmt.Errorf("--column %s is given twice", c.name)
		}
		o.names = append(o.names, c)
	}
	if !flags.IsSet("fields") {
		return nil
	}
	declared, err := column.ParseFields(flags.String("fields"))
	if err != nil {
		return fmt.Errorf("--fields: %w", err)
	}
	o.fields = map[string]*field{}
	for _, d := range declared {
		f := &field{sighting{flag: "fields", name: d.Name}, d.Type}
		o.fields[d.Name], o.declared, o.sightings = f, append(o.declared, f), append(o.sightings, &f.sighting)
	}
	return nil
}

func (o *options) parseParts(flags *cli.Context) (err error) {
	if o.key, err = o.refList(flags, "key"); err != nil {
		return err
	}
	if o.value, err = o.refFlag(flags, "value"); err != nil {
		return err
	}
	switch keyType := mode(strings.ToLower(flags.String("key-type"))); {
	case keyType != avroMode && keyType != protobufMode:
		if o.keyType, err = parseSerializer(flags, "key-type"); err != nil {
			return err
		}
	case keyType != o.mode:
		return fmt.Errorf("--key-type %s needs --mode %[1]s", keyType)
	default:
		o.encodedKey = true
	}
	o.encodedKey = o.encodedKey || slices.ContainsFunc([]string{"key-avro-schema", "key-message", "key-subject"}, flags.IsSet)
	if o.valueType, err = parseSerializer(flags, "value-type"); err != nil {
		return err
	}
	switch {
	case o.encodedKey && o.keyType != asIs:
		return fmt.Errorf("a key with a schema cannot also be of --key-type %s", o.keyType)
	case o.keyType.width() > 0 && len(o.key) > 1:
		return fmt.Errorf("--key-type %s needs a key of one column", o.keyType)
	case o.valueType.width() > 0 && o.mode == jsonMode && o.value == nil:
		return fmt.Errorf("--value-type %s cannot hold the object that --mode json makes", o.valueType)
	}
	if o.nullKey, err = textFlag(flags, "null-key"); err != nil {
		return err
	}
	if o.nullValue, err = textFlag(flags, "null-value"); err != nil {
		return err
	}
	if o.delimiter = []byte("\t"); flags.IsSet("delimiter") {
		delimiter, err := format.ParseDelimiter(flags.String("delimiter"))
		if err != nil {
			return fmt.Errorf("--delimiter: %w", err)
		}
		o.delimiter = []byte(delimiter)
	}
	return nil
}

func parseSerializer(flags *cli.Context, name string) (serializer, error) {
	switch text := strings.ToLower(flags.String(name)); text {
	case "bytes":
		return asBytes, nil
	case "int":
		return asInteger, nil
	default:
		return choose(name, text, asIs, asString, asBytes, asShort, asInteger, asLong, asFloat, asDouble)
	}
}

func textFlag(flags *cli.Context, name string) ([]byte, error) {
	switch text := flags.String(name); {
	case !flags.IsSet(name):
		return nil, nil
	case !utf8.ValidString(text):
		return nil, fmt.Errorf("--%s: %w", name, errNotUTF8)
	default:
		return []byte(text), nil
	}
}

func (o *options) parseChanges(flags *cli.Context) (err error) {
	if !o.mode.changes() {
		return nil
	}
	c := &o.changes
	c.snapshot, c.splitUpdates, c.heartbeat = flags.Bool("snapshot"), flags.Bool("split-updates"), flags.Duration("heartbeat")
	if c.heartbeat > 0 && o.topic == "" {
		return errors.New("--heartbeat needs -t, to know where to send them")
	}
	if c.heartbeat > 0 && flags.Bool("atomic") {
		return errors.New("under --atomic nobody would see a --heartbeat before the end")
	}
	if c.database, err = textFlag(flags, "database"); err != nil {
		return err
	}
	if c.table, err = textFlag(flags, "table"); err != nil {
		return err
	}
	if c.primaryKey, err = o.refList(flags, "primary-key"); err != nil {
		return err
	}
	var names []string
	for _, r := range c.primaryKey {
		if r.source == nil {
			return fmt.Errorf("--primary-key takes names, since each message lists them, not the index %d", r.index)
		}
		names = append(names, r.name)
	}
	if len(o.key) == 0 {
		o.key = c.primaryKey
	}
	c.encoder = newChangeEncoder(o.mode, strings.ToValidUTF8(flags.String("db-type"), "?"), names, flags.Bool("envelope"))
	return nil
}

func (o *options) parseSending(flags *cli.Context) (err error) {
	shared := &app.Flags{Context: flags}
	o.delivery = deliveryflags.Read(shared)
	if err = shared.Err(); err != nil {
		return err
	}
	if flags.IsSet("byte-rate") {
		size, err := app.ParseSize(flags.String("byte-rate"))
		if err != nil {
			return fmt.Errorf("--byte-rate: %w", err)
		}
		o.byteRate = float64(size)
	}
	switch o.rate, o.maxRecords = flags.Float64("rate"), flags.Int64("max-records"); {
	case !(o.rate >= 0):
		return fmt.Errorf("--rate is a number of records a second, not %v", o.rate)
	case flags.IsSet("max-records") && o.maxRecords < 1:
		return fmt.Errorf("--max-records is 1 or more, not %d", o.maxRecords)
	case o.delivery.Path != "" && o.maxRecords > 0:
		return errors.New("--max-records would end a wave half way, which --checkpoint cannot record; give it to kcat-read")
	case o.delivery.Path != "" && o.topic == "":
		return errors.New("--checkpoint needs -t, even beside --topic-from: its receipts are offsets of that topic")
	}
	return nil
}
