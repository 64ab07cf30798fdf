package sqlsink

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"kpipe/internal/format"
	"kpipe/internal/stream"
)

// maxName is where PostgreSQL would cut a name short, and so perhaps mean another column.
const maxName = 63

// A Table checks rows and writes their cells. It does not change, so workers can share it.
type Table struct {
	into       []byte
	primaryKey []string
	zone       string // as SET TIME ZONE takes it
}

// A Row is a change, or a plain row, whose cells AppendCell has written.
type Row struct {
	Op    string // as JSON; empty for a plain row
	Names []string
	Cells [][]byte
}

// NewTable takes the table's name as --into has it. The names of the columns are nil if only rows can tell.
func NewTable(into string, primaryKey, names []string, zone *time.Location) (*Table, error) {
	const name = `("(?:[^"]|"")+"|[^."]+)`
	parts := regexp.MustCompile(`^(?:` + name + `\.)?(?:` + name + `\.)?` + name + `$`).FindStringSubmatch(into)
	if parts == nil {
		return nil, errors.New("--output sql needs --into [SCHEMA.]TABLE")
	}
	setting, err := zoneSetting(zone)
	if err != nil {
		return nil, err
	}
	t := &Table{primaryKey: primaryKey, zone: setting}
	for _, part := range slices.DeleteFunc(parts[1:], func(part string) bool { return part == "" }) {
		if part[0] == '"' {
			part = strings.ReplaceAll(part[1:len(part)-1], `""`, `"`)
		}
		if err := checkName(part); err != nil {
			return nil, fmt.Errorf("--into: %w", err)
		}
		t.into = append(appendName(t.into, part), '.')
	}
	t.into = t.into[:len(t.into)-1]
	for i, key := range t.primaryKey {
		if slices.Contains(t.primaryKey[:i], key) || names != nil && !slices.Contains(names, key) {
			return nil, fmt.Errorf("--primary-key: %q is named twice, or is not one of the columns", key)
		}
	}
	return t, nil
}

func checkName(name string) error {
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, unicode.IsControl) {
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

// Admit refuses a row that SQL cannot express, given which of its columns are null. It makes a
// tombstone a delete, or returns format.Tombstone if there is no key to delete by.
func (t *Table) Admit(r *Row, tombstone bool, isNull func(column int) bool) error {
	if tombstone && r.Op == "" {
		if t.primaryKey == nil {
			return format.Tombstone
		}
		r.Op = format.OpDelete
	}
	if t.primaryKey == nil && r.Op != "" && r.Op != format.OpInsert {
		return fmt.Errorf("the row is a %s, which takes a --primary-key", r.Op[1:3])
	}
	for _, key := range t.primaryKey {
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
	for _, name := range r.Names {
		if err := checkName(name); err != nil {
			return err
		}
	}
	return nil
}

// AppendCell writes every value as a literal without a type, which PostgreSQL reads as its column's.
// A backslash only ever stands in an E'...', whose meaning no setting changes.
func AppendCell(dst, value []byte) ([]byte, error) {
	if stream.IsNull(value) {
		return append(dst, "NULL"...), nil
	}
	var arena stream.Arena
	text, err := arena.Bytes(value)
	switch {
	case err != nil:
		return dst, err
	case stream.IsBase64(value):
		return append(hex.AppendEncode(append(dst, `E'\\x`...), text), '\''), nil
	case bytes.IndexByte(text, 0) >= 0:
		return dst, errors.New("PostgreSQL's text cannot hold a NUL character")
	case slices.ContainsFunc(text, func(c byte) bool { return c == '\\' || c < ' ' }):
		dst = append(dst, 'E')
	}
	dst = append(dst, '\'')
	for _, c := range text {
		switch {
		case c == '\'' || c == '\\':
			dst = append(dst, c, c)
		case c < ' ':
			dst = hex.AppendEncode(append(dst, `\x`...), []byte{c})
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '\''), nil
}
