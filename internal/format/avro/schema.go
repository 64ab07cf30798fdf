// Package avro converts between Avro's binary encoding and JSON. A schema is compiled to a plan,
// and messages are walked by it with no value built in between.
package avro

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tailscale/hujson"
	lib "github.com/twmb/avro"

	"kpipe/internal/format"
	"kpipe/internal/format/typed"
	"kpipe/internal/schema"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// A Schema decodes and encodes bare Avro data. It is safe for concurrent use.
type Schema struct {
	Times *value.TimeSettings // for encoding; set before the first use

	root *node
	text string
}

// NewDecoder returns a decoder of bare Avro data.
func NewDecoder(o *format.DecodeOptions) (format.Decoder, error) {
	s, err := Open(o.Schemas, o.Part)
	if err != nil {
		return nil, err
	}
	return o.WithFields(s), nil
}

// Open compiles the schema that the flags give for a part.
func Open(sources *schema.Sources, part schema.Part) (*Schema, error) {
	flag := part.Flag("avro-schema")
	if !sources.HasAvro(part) {
		return nil, stream.Usage.Errorf("the format avro needs --%s; messages that start with a schema id have the format registry", flag)
	}
	text, err := sources.Avro(part)
	if err != nil {
		return nil, err
	}
	// Java's parser allows comments, and many files start with a licence in one.
	plain, err := hujson.Standardize([]byte(text + "\n"))
	if err != nil {
		return nil, stream.Usage.Errorf("--%s: invalid Avro schema: %s", flag, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	s, err := Parse(strings.TrimSpace(string(plain)))
	if err != nil {
		return nil, stream.Usage.Errorf("--%s: %w", flag, err)
	}
	return s, nil
}

// Parse compiles a schema, which may use the named types of imports.
func Parse(text string, imports ...schema.Import) (*Schema, error) {
	var cache lib.SchemaCache
	// Registries hold schemas from before names were checked.
	lax := lib.WithLaxNames(nil)
	for _, imported := range imports {
		if _, err := cache.Parse(imported.Text, lax); err != nil {
			return nil, fmt.Errorf("invalid Avro schema %s: %w", imported.Name, err)
		}
	}
	parsed, err := cache.Parse(text, lax)
	if err != nil {
		return nil, fmt.Errorf("invalid Avro schema: %w", err)
	}
	c := compiler{named: map[string]*node{}}
	root := c.compile(parsed.Root(), "")
	for _, link := range c.links {
		if err := link(); err != nil {
			return nil, err
		}
	}
	return &Schema{root: root, text: text}, nil
}

// String returns the schema as it was given.
func (s *Schema) String() string { return s.text }

// IsBytes reports whether the whole schema is plain bytes.
func (s *Schema) IsBytes() bool { return s.root.kind == kindBytes }

type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindString
	kindBytes
	kindFixed
	kindEnum
	kindRecord
	kindArray
	kindMap
	kindUnion
	kindTime // an int or long that counts units
	kindDecimal
	kindUUID // as a fixed; as a string it is just that
	kindDuration
)

var kindNames = [...]string{"null", "boolean", "int", "long", "float", "double", "string", "bytes", "fixed", "enum", "record", "array", "map", "union"}

// A node is the plan for one type.
type node struct {
	kind kind
	name string // for messages

	fields   []field
	names    typed.Names
	item     *node // of an array or map
	branches []*node
	null     int      // the branch that is null, or -1
	symbols  []string // as JSON
	ordinals map[string]int
	size     int // of a fixed, else -1

	precision, scale int
	bits             int // of an integer
	clock            value.Kind
	unit             value.Unit // none for a date, which counts days
}

type field struct {
	name     string
	prefix   string // "name":
	node     *node
	fallback func() ([]byte, error) // the encoded default; nil if there is none
}

type compiler struct {
	named map[string]*node
	links []func() error // names may be used before their types are complete, or defined
}

func (c *compiler) compile(s *lib.SchemaNode, namespace string) *node {
	n := &node{name: s.Type, size: -1}
	known := slices.Index(kindNames[:], s.Type)
	if s.Type == "error" {
		known = int(kindRecord)
	}
	n.kind = kind(max(known, 0))
	isNamed := n.kind == kindFixed || n.kind == kindEnum || n.kind == kindRecord
	if known < 0 || isNamed && s.Name == "" || n.kind == kindArray && s.Items == nil || n.kind == kindMap && s.Values == nil {
		c.links = append(c.links, func() error { return c.link(n, s.Type, namespace) })
		return n
	}
	if isNamed {
		n.name = s.Name
		if s.Namespace != "" && !strings.Contains(s.Name, ".") {
			n.name = s.Namespace + "." + s.Name
		}
		namespace = n.name[:max(strings.LastIndexByte(n.name, '.'), 0)]
		c.named[strings.TrimPrefix(n.name, ".")] = n
	}
	switch n.kind {
	case kindInt:
		n.bits = 32
	case kindLong:
		n.bits = 64
	case kindFixed:
		n.size = s.Size
	case kindEnum:
		n.ordinals = map[string]int{}
		for i, symbol := range s.Symbols {
			n.symbols, n.ordinals[symbol] = append(n.symbols, quote(symbol)), i
		}
	case kindRecord:
		for i := range s.Fields {
			f := &s.Fields[i]
			n.fields = append(n.fields, field{f.Name, quote(f.Name) + ":", c.compile(&f.Type, namespace), encodedDefault(f)})
			n.names.Add(f.Name, f.Aliases...)
		}
	case kindArray:
		n.item = c.compile(s.Items, namespace)
	case kindMap:
		n.item = c.compile(s.Values, namespace)
	case kindUnion:
		for i := range s.Branches {
			n.branches = append(n.branches, c.compile(&s.Branches[i], namespace))
		}
		n.null = slices.IndexFunc(s.Branches, func(b lib.SchemaNode) bool { return b.Type == "null" })
	}
	n.applyLogicalType(s)
	return n
}

func (c *compiler) link(n *node, name, namespace string) error {
	target := c.named[namespace+"."+name]
	if target == nil || strings.Contains(name, ".") {
		target = c.named[strings.TrimPrefix(name, ".")]
	}
	if target == nil {
		return fmt.Errorf("invalid Avro schema: unknown type %q", name)
	}
	*n = *target
	return nil
}

func quote(text string) string { return string(stream.AppendString(nil, []byte(text))) }

func encodedDefault(f *lib.SchemaField) func() ([]byte, error) {
	if !f.HasDefault {
		return nil
	}
	// The library fills in the default of a field that a record lacks.
	return sync.OnceValues(func() ([]byte, error) {
		alone, err := (&lib.SchemaNode{Type: "record", Name: "kpipe.Default", Fields: []lib.SchemaField{*f}}).Schema(lib.WithLaxNames(nil))
		if err != nil {
			return nil, fmt.Errorf("its default: %w", err)
		}
		return alone.Encode(map[string]any{})
	})
}

var clocks = map[string]struct {
	base  kind
	clock value.Kind
	unit  value.Unit
}{
	"date":                   {kindInt, value.Date, 0},
	"time-millis":            {kindInt, value.Time, value.Millis},
	"time-micros":            {kindLong, value.Time, value.Micros},
	"timestamp-millis":       {kindLong, value.TimestampTZ, value.Millis},
	"timestamp-micros":       {kindLong, value.TimestampTZ, value.Micros},
	"timestamp-nanos":        {kindLong, value.TimestampTZ, value.Nanos},
	"local-timestamp-millis": {kindLong, value.Timestamp, value.Millis},
	"local-timestamp-micros": {kindLong, value.Timestamp, value.Micros},
	"local-timestamp-nanos":  {kindLong, value.Timestamp, value.Nanos},
}

// applyLogicalType ignores one that is unknown or on the wrong type, as the specification asks.
func (n *node) applyLogicalType(s *lib.SchemaNode) {
	switch c, isTime := clocks[s.LogicalType]; {
	case isTime && n.kind == c.base:
		n.kind, n.name, n.clock, n.unit = kindTime, s.LogicalType, c.clock, c.unit
	case s.LogicalType == "decimal" && (n.kind == kindBytes || n.kind == kindFixed) && s.Precision > 0:
		n.kind, n.precision, n.scale = kindDecimal, s.Precision, s.Scale
		n.name = fmt.Sprintf("decimal(%d,%d)", n.precision, n.scale)
	case s.LogicalType == "uuid" && n.size == 16:
		n.kind, n.name = kindUUID, s.LogicalType
	case s.LogicalType == "duration" && n.size == 12:
		n.kind, n.name = kindDuration, s.LogicalType
	}
}
