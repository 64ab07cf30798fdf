// Package sqlsink is kproj --output sql: a script for psql that applies rows and changes to a PostgreSQL table.
package sqlsink

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"kpipe/internal/delivery"
	"kpipe/internal/format"
)

// preamble makes psql stop at an error, and keeps the user's settings from changing what text means.
const preamble = `\set ON_ERROR_STOP on
\set ON_ERROR_ROLLBACK off
SET client_encoding = 'UTF8';
SET TIME ZONE %s;
`

// Limits of one statement. PostgreSQL turns a list of composite keys into one deep expression.
const (
	statementRows  = 500
	statementBytes = 1 << 20
)

// A Script is the destination: it writes each wave to stdout as one transaction. Neighbouring rows
// of one kind share a statement, so changes are applied in their order.
type Script struct {
	delivery.Unstaged
	*Table
	stdout io.Writer
	text   []byte // not yet written

	started, inTransaction bool

	// The open statement.
	deleting   bool
	names      []string
	rows, size int
	keys       map[string]struct{}

	// held is the key of a -U. If its +U comes next with the same key, nothing is deleted: that would
	// fire cascades, and empty the table's other columns.
	held, key, folded []byte
}

// NewScript returns a script that changes the table.
func NewScript(table *Table, stdout io.Writer) *Script {
	return &Script{Table: table, stdout: stdout, keys: map[string]struct{}{}}
}

// Add adds a row that the Table has admitted.
func (s *Script) Add(r *Row) { s.text = s.appendRow(s.start(s.text), r) }

// Flush writes what has been added.
func (s *Script) Flush() error {
	_, err := s.stdout.Write(s.text)
	s.text = s.text[:0]
	return err
}

// Commit ends the transaction.
func (s *Script) Commit(context.Context) error {
	s.text = s.end(s.deleteHeld(s.text), "COMMIT;\n")
	return s.Flush()
}

// Abort rolls the transaction back.
func (s *Script) Abort(context.Context) error {
	s.text = s.end(s.text, "ROLLBACK;\n")
	return s.Flush()
}

// PrintMark has psql print a mark, which it does only if every statement before has succeeded.
func (s *Script) PrintMark(line []byte) error {
	s.text = fmt.Appendf(s.start(s.text), "\\echo '%s'\n", strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(string(line)))
	return s.Flush()
}

func (s *Script) start(dst []byte) []byte {
	if !s.started {
		dst, s.started = fmt.Appendf(dst, preamble, s.zone), true
	}
	return dst
}

func (s *Script) appendRow(dst []byte, r *Row) []byte {
	s.key = s.key[:0]
	for _, name := range s.primaryKey {
		if len(s.key) > 0 {
			s.key = append(s.key, ", "...)
		}
		s.key = append(s.key, r.Cells[slices.Index(r.Names, name)]...)
	}
	if r.Op == format.OpUpdateAfter && bytes.Equal(s.key, s.held) {
		s.held = s.held[:0]
	}
	dst = s.deleteHeld(dst)
	switch r.Op {
	case format.OpUpdateBefore:
		s.held = append(s.held, s.key...)
		return dst
	case format.OpDelete:
		return s.appendDelete(dst, s.key)
	}
	return s.appendUpsert(dst, r)
}

func (s *Script) deleteHeld(dst []byte) []byte {
	if len(s.held) > 0 {
		dst, s.held = s.appendDelete(dst, s.held), s.held[:0]
	}
	return dst
}

func (s *Script) appendDelete(dst, key []byte) []byte {
	if !s.deleting {
		dst = s.endStatement(dst)
	}
	if s.rows == 0 {
		dst = append(append(s.begin(dst), "DELETE FROM "...), s.into...)
		dst = append(appendNames(append(dst, " WHERE "...), s.primaryKey), " IN ("...)
		s.deleting = true
	}
	return s.appendTuple(dst, key)
}

func (s *Script) appendUpsert(dst []byte, r *Row) []byte {
	s.fold(r)
	// One statement cannot change a row twice.
	if _, repeated := s.keys[string(s.folded)]; repeated || s.deleting || !slices.Equal(s.names, r.Names) {
		dst = s.endStatement(dst)
	}
	if s.rows == 0 {
		dst = append(append(s.begin(dst), "INSERT INTO "...), s.into...)
		dst = append(appendNames(append(dst, ' '), r.Names), " VALUES"...)
		s.deleting, s.names = false, r.Names
	}
	if s.primaryKey != nil {
		s.keys[string(s.folded)] = struct{}{}
	}
	return s.appendTuple(dst, r.Cells...)
}

// fold gives one form to keys that a column's type may take as equal, such as 1.0 and 1.00, or a UUID
// in either case. A false match costs only a new statement.
func (s *Script) fold(r *Row) {
	s.folded = s.folded[:0]
	for _, name := range s.primaryKey {
		text := bytes.Trim(r.Cells[slices.Index(r.Names, name)], "' ")
		if bytes.ContainsAny(text, ".eE+") || bytes.HasPrefix(text, []byte("0")) {
			if f, err := strconv.ParseFloat(string(text), 64); err == nil && f < 1e21 && f > -1e21 {
				text = strconv.AppendFloat(nil, f, 'f', -1, 64)
			}
		}
		s.folded = append(append(s.folded, bytes.ToLower(text)...), 0)
	}
}

func (s *Script) appendTuple(dst []byte, cells ...[]byte) []byte {
	start := len(dst)
	if s.rows > 0 {
		dst = append(dst, ',')
	}
	dst = append(dst, "\n("...)
	for i, text := range cells {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = append(dst, text...)
	}
	dst = append(dst, ')')
	s.rows++
	s.size += len(dst) - start
	if s.rows == statementRows || s.size >= statementBytes {
		return s.endStatement(dst)
	}
	return dst
}

func (s *Script) endStatement(dst []byte) []byte {
	switch {
	case s.rows == 0:
		return dst
	case s.deleting:
		dst = append(dst, ')')
	case s.primaryKey != nil:
		dst = appendNames(append(dst, "\nON CONFLICT "...), s.primaryKey)
		before := " DO UPDATE SET "
		for _, name := range s.names {
			if !slices.Contains(s.primaryKey, name) {
				dst = appendName(append(appendName(append(dst, before...), name), " = EXCLUDED."...), name)
				before = ", "
			}
		}
		if len(s.names) == len(s.primaryKey) {
			dst = append(dst, " DO NOTHING"...)
		}
	}
	s.rows, s.size = 0, 0
	clear(s.keys)
	return append(dst, ";\n"...)
}

func (s *Script) begin(dst []byte) []byte {
	if !s.inTransaction {
		dst, s.inTransaction = append(dst, "BEGIN;\n"...), true
	}
	return dst
}

func (s *Script) end(dst []byte, command string) []byte {
	dst = s.endStatement(dst)
	if s.inTransaction {
		dst, s.inTransaction = append(dst, command...), false
	}
	return dst
}
