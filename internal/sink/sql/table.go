package sqlsink

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"kpipe/internal/format"
	"kpipe/internal/value"
)

// maxName is where PostgreSQL would cut a name short, and so perhaps mean another column.
const maxName = 63

// Options say where rows go. They do not change, so workers can share them.
type Options struct {
	Create bool // a missing table

	into       []string // the parts of its name; nil if each row goes to its own table
	primaryKey []string // nil leaves it to each row
	zone       *time.Location
	setting    string // the zone, as SET TIME ZONE takes it
}

// NewOptions takes the table's name as --into has it, or nothing. The names of the columns are nil if only rows can tell.
func NewOptions(into string, primaryKey, names []string, zone *time.Location) (o *Options, err error) {
	o = &Options{primaryKey: primaryKey, zone: cmp.Or(zone, time.UTC)}
	if o.setting, err = zoneSetting(zone); err != nil {
		return nil, err
	}
	for i, key := range primaryKey {
		if slices.Contains(primaryKey[:i], key) || names != nil && !slices.Contains(names, key) {
			return nil, fmt.Errorf("--primary-key: %q is named twice, or is not one of the columns", key)
		}
	}
	if into != "" {
		o.into, err = parseTableName(into)
	}
	return o, err
}

// ErrNoTable is the error of a command line that does not say where rows go.
var ErrNoTable = errors.New("--output sql needs --into [SCHEMA.]TABLE, or --with-schema to write each row to its own table")

func parseTableName(text string) (names []string, err error) {
	const name = `("(?:[^"]|"")+"|[^."]+)`
	parts := regexp.MustCompile(`^(?:` + name + `\.)?(?:` + name + `\.)?` + name + `$`).FindStringSubmatch(text)
	if parts == nil {
		return nil, ErrNoTable
	}
	for _, part := range slices.DeleteFunc(parts[1:], func(part string) bool { return part == "" }) {
		if part[0] == '"' {
			part = strings.ReplaceAll(part[1:len(part)-1], `""`, `"`)
		}
		if err := checkName(part); err != nil {
			return nil, fmt.Errorf("--into: %w", err)
		}
		names = append(names, part)
	}
	return names, nil
}

// A Source is what a row says of the table that it came from.
type Source struct {
	Database, Schema, Table string
	PrimaryKey              []string
	Columns                 []value.Field
	HasSchema               bool // Columns are that table's, so an array is one of PostgreSQL's and not JSON
}

// A Table is the target of some rows. It checks them and writes their cells, and does not change.
type Table struct {
	Source
	name, schema string // quoted; the schema may be empty
	origin       string // the source's whole name
	types        map[string]*value.Type
}

// NewTable returns the target of a source's rows. The flags win over what the source says.
func (o *Options) NewTable(source Source) (*Table, error) {
	t := &Table{Source: source, types: map[string]*value.Type{}}
	present := func(names ...string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return name == "" })
	}
	names := o.into
	if names == nil {
		if source.Table == "" {
			return nil, errors.New("the row has no __table__, and no --into names a table for it")
		}
		names = present(source.Schema, source.Table)
	}
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, string(appendName(nil, name)))
	}
	t.name, t.origin = strings.Join(quoted, "."), strings.Join(present(source.Database, source.Schema, source.Table), ".")
	if len(quoted) > 1 {
		t.schema = quoted[len(quoted)-2]
	}
	if o.primaryKey != nil || len(t.PrimaryKey) == 0 {
		t.PrimaryKey = o.primaryKey
	}
	names = slices.Clone(names)
	for i := range source.Columns {
		f := &source.Columns[i]
		t.types[f.Name] = &f.Type
		if o.Create {
			names = append(names, f.Name)
		}
	}
	return t, checkNames(names)
}

func checkNames(names []string) error {
	for _, name := range names {
		if err := checkName(name); err != nil {
			return err
		}
	}
	return nil
}

func checkName(name string) error {
	if name == "" || len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%.80q cannot be a name in PostgreSQL, which has 1 to %d bytes and no control character", name, maxName)
	}
	return nil
}

func appendName(dst []byte, name string) []byte {
	return append(append(append(dst, '"'), strings.ReplaceAll(name, `"`, `""`)...), '"')
}

func appendNames(dst []byte, names []string) []byte {
	dst = append(dst, '(')
	for i, name := range names {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = appendName(dst, name)
	}
	return append(dst, ')')
}

// A Row is a change, or a plain row, whose cells AppendCell has written.
type Row struct {
	Table     *Table
	Op        string // as JSON; empty for a plain row. DDL is a truncate
	Names     []string
	Cells     [][]byte
	Types     []string // from ColumnTypes, if tables are created
	Unchanged []string // empty but not nil if the row may lack columns of unknown names
}

func (r *Row) cell(name string) []byte { return r.Cells[slices.Index(r.Names, name)] }

func (r *Row) appendKey(dst []byte) []byte {
	for i, name := range r.Table.PrimaryKey {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = append(dst, r.cell(name)...)
	}
	return dst
}

// AppendIdentity appends the row's table and key.
func (r *Row) AppendIdentity(dst []byte) []byte { return r.appendKey(append(dst, r.Table.name...)) }

// isLike reports whether the rows of two sources can share a statement.
func (t *Table) isLike(other *Table) bool {
	return t == other || other != nil && t.name == other.name && slices.Equal(t.PrimaryKey, other.PrimaryKey)
}

// Admit refuses a row that SQL cannot express, given which of its columns are null. It makes a
// tombstone a delete, or returns format.Tombstone if there is no key to delete by.
func (t *Table) Admit(r *Row, tombstone bool, isNull func(column int) bool) error {
	if tombstone && r.Op == "" {
		if t.PrimaryKey == nil {
			return format.Tombstone
		}
		r.Op = format.OpDelete
	}
	if t.PrimaryKey == nil && r.Op != "" && r.Op != format.OpInsert {
		return fmt.Errorf("the row is a %s, which takes a --primary-key", r.Op[1:3])
	}
	for _, key := range t.PrimaryKey {
		if i := slices.Index(r.Names, key); i < 0 || isNull(i) {
			if tombstone { // its key is not among the columns
				return format.Tombstone
			}
			return fmt.Errorf("the primary key %s is null or missing", key)
		}
	}
	if len(r.Names) == 0 {
		return errors.New("the row has no columns")
	}
	return checkNames(r.Names)
}
