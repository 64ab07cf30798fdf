package cdc

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"kpipe/internal/column"
	"kpipe/internal/format"
	"kpipe/internal/stream"
	"kpipe/internal/value"
)

// An event is what one message says.
type event struct {
	database, table string
	millis          int64 // when it happened; 0 if unknown
	isDDL           bool
	statement       string
	images          []image
	// convert appends a column's value as its declared type, which may be Any.
	convert func(dst, name, raw []byte, t *value.Type) ([]byte, error)
}

// snapshotTime is the time that DataWorks gives the rows of a snapshot.
const snapshotTime = -1

type image struct {
	op  string
	row object
}

// add takes a row from the member with this name, which a message of this kind must have.
func (e *event) add(op string, row object, member string) error {
	if row == nil {
		return fmt.Errorf("%q holds no row, which a %s needs", member, op[1:3])
	}
	e.images = append(e.images, image{op, row})
	return nil
}

func (e *event) setTime(raw []byte, shift int) {
	if n, ok := value.ParseNumber(bytes.Trim(raw, `"`)); ok {
		e.millis, _ = n.Shift(shift).Int(64)
	}
}

func (e *event) truncate() {
	e.isDDL, e.statement = true, "TRUNCATE TABLE "+e.table
}

func unknownKind(member, kind string) error {
	if kind == "" {
		return fmt.Errorf("the message has no %q, so it is of another format", member)
	}
	return fmt.Errorf("unknown %s %.40q", member, kind)
}

// A decoder turns the events of one dialect into change rows.
type decoder struct {
	*format.DecodeOptions
	presence []column.Presence
	// read fills in the event. It names the table even if it then fails.
	read func(message object, e *event) error
}

func newDecoder(o *format.DecodeOptions, read func(message object, e *event) error) (format.Decoder, error) {
	return &decoder{o, o.TrackFields(), read}, nil
}

func excludes(filter *regexp.Regexp, name string) bool {
	return filter != nil && !filter.MatchString(name)
}

func (c *decoder) AppendJSON(dst, message []byte) ([]byte, error) {
	if text := bytes.TrimSpace(message); len(text) == 0 || string(text) == "null" {
		return dst, format.Tombstone
	}
	message, err := format.OneLine(message)
	if err != nil {
		return dst, err
	}
	members, err := stream.Members(make([]stream.Member, 0, 16), message)
	if err != nil {
		return dst, err
	}
	e := event{convert: func(dst, _, raw []byte, t *value.Type) ([]byte, error) {
		return format.AppendPayloadAs(t, dst, raw)
	}}
	err = c.read(stream.Distinct(members), &e)
	switch named := e.database != "" || e.table != ""; {
	case errors.Is(err, format.Heartbeat) || err != nil && !named:
		return dst, err
	case excludes(c.Database, e.database) || excludes(c.Table, e.table):
		return dst, format.OtherTable
	case err != nil:
		return dst, err
	case e.isDDL && !c.KeepDDL:
		return dst, format.DDL
	case e.isDDL:
		dst = appendAttribute(e.appendHead(dst, format.OpDDL), stream.DDL)
		return append(stream.AppendText(dst, []byte(e.statement)), `,"__value__":null}`+"\n"...), nil
	case len(e.images) == 0:
		return dst, format.Empty
	}
	c.recordFields(e.images)
	start := len(dst)
	for _, image := range e.images {
		if dst, err = c.appendColumns(appendAttribute(e.appendHead(dst, image.op), stream.Value), image.row, &e); err != nil {
			return dst, err
		}
		dst = append(dst, '}', '\n')
		if len(dst)-start > 2*stream.MaxLine {
			return dst, fmt.Errorf("its rows would take more than %d MiB", 2*stream.MaxLine>>20)
		}
	}
	return dst, nil
}

// recordFields comes before any conversion, so that a dirty field does not hide those after it.
func (c *decoder) recordFields(images []image) {
	for i := range c.presence {
		if p := &c.presence[i]; !p.Found() {
			p.Record(slices.ContainsFunc(images, func(m image) bool { return indexNear(m.row, c.Fields[i].Name, i) >= 0 }))
		}
	}
}

func appendAttribute(dst []byte, a stream.Attribute) []byte {
	return append(append(append(dst, ',', '"'), a.String()...), '"', ':')
}

func (e *event) appendHead(dst []byte, op string) []byte {
	dst = append(append(dst, `{"__op__":`...), op...)
	if e.database != "" {
		dst = stream.AppendText(appendAttribute(dst, stream.Database), []byte(e.database))
	}
	if e.table != "" {
		dst = stream.AppendText(appendAttribute(dst, stream.Table), []byte(e.table))
	}
	if e.millis > 0 || e.millis == snapshotTime {
		dst = strconv.AppendInt(appendAttribute(dst, stream.EventTime), e.millis, 10)
	}
	return dst
}

func (c *decoder) appendColumns(dst []byte, row object, e *event) (_ []byte, err error) {
	if c.Fields != nil {
		return format.AppendFields(dst, c.Fields, func(dst []byte, i int, t *value.Type) ([]byte, error) {
			at := indexNear(row, c.Fields[i].Name, i)
			if at < 0 {
				return t.Append(dst, nil)
			}
			return e.convert(dst, row[at].Name, row[at].Value, t)
		})
	}
	var untyped value.Type
	dst = append(dst, '{')
	for _, m := range row {
		name := m.Name
		if string(name) == "__base64__" { // or a row of this one column would pass for bytes
			name = []byte("___base64__")
		}
		if dst, err = e.convert(stream.AppendName(dst, name), m.Name, m.Value, &untyped); err != nil {
			return dst, fmt.Errorf("field %s: %w", m.Name, err)
		}
	}
	return append(dst, '}'), nil
}
