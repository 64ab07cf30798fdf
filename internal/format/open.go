package format

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"

	"kpipe/internal/column"
)

// The formats that this package decodes, by what settings they take.
var (
	numberFormats    = []string{"short", "integer", "long", "float", "double"}
	delimitedFormats = []string{"text", "csv", "tsv"}
	logFormats       = []string{"clf", "syslog", "grok"}
	changeFormats    = []string{"canal_json", "debezium_json", "ogg_json", "maxwell_json", "dataworks_json"}
)

// Names lists the formats that New knows.
func Names() []string {
	return slices.Concat([]string{"json", "string", "bytes"}, numberFormats, delimitedFormats, logFormats, changeFormats)
}

// IsChange reports whether a format's messages are change data.
func IsChange(name string) bool { return slices.Contains(changeFormats, name) }

// IsDelimited reports whether a format has a delimiter.
func IsDelimited(name string) bool { return slices.Contains(delimitedFormats, name) }

// IsText reports whether a format's messages are text, and so have an encoding.
func IsText(name string) bool {
	return name != "bytes" && !slices.Contains(numberFormats, name) && slices.Contains(Names(), name)
}

// Options are a format's settings. Each format reads those that concern it.
type Options struct {
	Fields          []column.Field
	Delimiter       string
	Encoding        string
	Grok            string
	GrokDefinitions map[string]string
	Database, Table *regexp.Regexp // nil takes all
	KeepDDL         bool

	// Surplus counts the messages that had more fields than were declared.
	Surplus atomic.Int64

	// Formats that find fields by name say when they have looked, and for each field if it was there.
	sought column.Sighting
	found  []column.Sighting
}

func (o *Options) watchFields() { o.found = make([]column.Sighting, len(o.Fields)) }

// NeverFound returns the declared fields that every message so far has lacked.
func (o *Options) NeverFound() (names []string) {
	for i := range o.found {
		if o.sought.Seen() && !o.found[i].Seen() {
			names = append(names, o.Fields[i].Name)
		}
	}
	return names
}

// New returns the decoder of one of Names.
func New(name string, o *Options) (Decoder, error) {
	d, err := newDecoder(name, o)
	if err != nil || o.Encoding == "" || !IsText(name) {
		return d, err
	}
	return transcode(o.Encoding, d)
}

func newDecoder(name string, o *Options) (Decoder, error) {
	if IsDelimited(name) && o.Fields == nil {
		return nil, errors.New("its fields have no names of their own; declare them, as in --fields id:int,name:string")
	}
	switch name {
	case "json":
		if o.Fields == nil {
			return decoderFunc(appendJSON), nil
		}
		o.watchFields()
		return &picker{Options: o}, nil
	case "text":
		return &seaTunnelText{o, []byte(cmp.Or(o.Delimiter, ","))}, nil
	case "tsv":
		return &literalSplit{o, []byte(cmp.Or(o.Delimiter, "\t"))}, nil
	case "csv":
		return newCSV(o)
	case "clf":
		return newCLF(o), nil
	case "syslog":
		return newSyslog(o)
	case "grok":
		return newGrok(o)
	}
	if IsChange(name) {
		return newChanges(name, o), nil
	}
	if slices.Contains(Names(), name) {
		return newScalar(name, o.Fields)
	}
	return nil, fmt.Errorf("there is no format %q", name)
}

type decoderFunc func(dst, message []byte) ([]byte, error)

func (f decoderFunc) AppendJSON(dst, message []byte) ([]byte, error) { return f(dst, message) }
