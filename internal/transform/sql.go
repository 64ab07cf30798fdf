package transform

import (
	"bytes"
	"slices"
	"strconv"

	"kpipe/internal/format"
)

// preamble makes psql stop at an error, and keeps the user's settings from changing what text means.
const preamble = `\set ON_ERROR_STOP on
\set ON_ERROR_ROLLBACK off
SET client_encoding = 'UTF8';
SET TIME ZONE 'UTC';
`

// Limits of one statement. PostgreSQL turns a list of composite keys into one deep expression.
const (
	statementRows  = 500
	statementBytes = 1 << 20
)

// An sqlTable writes a script for psql. Neighbouring rows of one kind share a statement, so changes
// are applied in their order.
type sqlTable struct {
	into       []byte
	primaryKey []string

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

func (t *sqlTable) start(dst []byte, _ *tableRow) []byte {
	if !t.started {
		dst, t.started = append(dst, preamble...), true
	}
	return dst
}

func (t *sqlTable) appendRow(dst []byte, r *tableRow) ([]byte, error) {
	t.key = t.key[:0]
	for _, name := range t.primaryKey {
		if len(t.key) > 0 {
			t.key = append(t.key, ", "...)
		}
		t.key = append(t.key, r.cells[slices.Index(r.names, name)]...)
	}
	if r.op == format.OpUpdateAfter && bytes.Equal(t.key, t.held) {
		t.held = t.held[:0]
	}
	dst = t.release(dst)
	switch r.op {
	case format.OpUpdateBefore:
		t.held = append(t.held, t.key...)
		return dst, nil
	case format.OpDelete:
		return t.appendDelete(dst, t.key), nil
	}
	return t.appendUpsert(dst, r), nil
}

func (t *sqlTable) release(dst []byte) []byte {
	if len(t.held) > 0 {
		dst, t.held = t.appendDelete(dst, t.held), t.held[:0]
	}
	return dst
}

func (t *sqlTable) appendDelete(dst, key []byte) []byte {
	if !t.deleting {
		dst = t.endStatement(dst)
	}
	if t.rows == 0 {
		dst = append(append(t.begin(dst), "DELETE FROM "...), t.into...)
		dst = append(appendNames(append(dst, " WHERE "...), t.primaryKey), " IN ("...)
		t.deleting = true
	}
	return t.appendTuple(dst, key)
}

func (t *sqlTable) appendUpsert(dst []byte, r *tableRow) []byte {
	t.fold(r)
	// One statement cannot change a row twice.
	if _, repeated := t.keys[string(t.folded)]; repeated || t.deleting || !slices.Equal(t.names, r.names) {
		dst = t.endStatement(dst)
	}
	if t.rows == 0 {
		dst = append(append(t.begin(dst), "INSERT INTO "...), t.into...)
		dst = append(appendNames(append(dst, ' '), r.names), " VALUES"...)
		t.deleting, t.names = false, r.names
	}
	if t.primaryKey != nil {
		t.keys[string(t.folded)] = struct{}{}
	}
	return t.appendTuple(dst, r.cells...)
}

// fold spells alike the keys that a column's type may take as equal, such as 1.0 and 1.00, or a UUID
// in either case. A false match costs only a new statement.
func (t *sqlTable) fold(r *tableRow) {
	t.folded = t.folded[:0]
	for _, name := range t.primaryKey {
		text := bytes.Trim(r.cells[slices.Index(r.names, name)], "' ")
		if bytes.ContainsAny(text, ".eE+") || bytes.HasPrefix(text, []byte("0")) {
			if f, err := strconv.ParseFloat(string(text), 64); err == nil && f < 1e21 && f > -1e21 {
				text = strconv.AppendFloat(nil, f, 'f', -1, 64)
			}
		}
		t.folded = append(append(t.folded, bytes.ToLower(text)...), 0)
	}
}

func (t *sqlTable) appendTuple(dst []byte, cells ...[]byte) []byte {
	start := len(dst)
	if t.rows > 0 {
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
	if t.rows, t.size = t.rows+1, t.size+len(dst)-start; t.rows == statementRows || t.size >= statementBytes {
		return t.endStatement(dst)
	}
	return dst
}

func (t *sqlTable) endStatement(dst []byte) []byte {
	switch {
	case t.rows == 0:
		return dst
	case t.deleting:
		dst = append(dst, ')')
	case t.primaryKey != nil:
		dst = appendNames(append(dst, "\nON CONFLICT "...), t.primaryKey)
		before := " DO UPDATE SET "
		for _, name := range t.names {
			if !slices.Contains(t.primaryKey, name) {
				dst = appendName(append(appendName(append(dst, before...), name), " = EXCLUDED."...), name)
				before = ", "
			}
		}
		if len(t.names) == len(t.primaryKey) {
			dst = append(dst, " DO NOTHING"...)
		}
	}
	t.rows, t.size = 0, 0
	clear(t.keys)
	return append(dst, ";\n"...)
}

func (t *sqlTable) begin(dst []byte) []byte {
	if !t.inTransaction {
		dst, t.inTransaction = append(dst, "BEGIN;\n"...), true
	}
	return dst
}

func (t *sqlTable) commit(dst []byte) []byte { return t.end(t.release(dst), "COMMIT;\n") }

func (t *sqlTable) finish(dst []byte, whole bool) []byte {
	if whole {
		return t.commit(dst)
	}
	return t.end(dst, "ROLLBACK;\n")
}

func (t *sqlTable) end(dst []byte, command string) []byte {
	if dst = t.endStatement(dst); t.inTransaction {
		dst, t.inTransaction = append(dst, command...), false
	}
	return dst
}
