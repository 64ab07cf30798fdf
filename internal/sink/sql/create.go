package sqlsink

import (
	"cmp"
	"fmt"
	"strings"

	"kpipe/internal/stream"
	"kpipe/internal/value"
)

var typeNames = map[value.Kind]string{
	value.Null: "text", value.String: "text", value.Bytes: "bytea", value.Boolean: "boolean",
	value.TinyInt: "smallint", value.SmallInt: "smallint", value.Int: "integer", value.BigInt: "bigint",
	value.Float: "real", value.Double: "double precision", value.Decimal: "numeric",
	value.Date: "date", value.Time: "time", value.Timestamp: "timestamp", value.TimestampTZ: "timestamptz",
}

func (t *Table) typeName(declared *value.Type) string {
	switch {
	case t.HasSchema && isNativeArray(declared):
		return t.typeName(declared.Elem) + "[]"
	case declared.Precision > 0:
		return fmt.Sprintf("numeric(%d,%d)", declared.Precision, declared.Scale)
	}
	return cmp.Or(typeNames[declared.Kind], "jsonb")
}

// ColumnTypes returns the type to create each of a row's columns with: the declared one, or else one that
// holds any value of the kind that the row has.
func (t *Table) ColumnTypes(names []string, json func(column int) []byte) []string {
	types := make([]string, len(names))
	for i, name := range names {
		switch declared, v := t.types[name], json(i); {
		case declared != nil:
			types[i] = t.typeName(declared)
		case stream.IsNull(v) || v[0] == '"':
			types[i] = "text"
		case stream.IsBase64(v):
			types[i] = "bytea"
		case v[0] == '{' || v[0] == '[':
			types[i] = "jsonb"
		case v[0] == 't' || v[0] == 'f':
			types[i] = "boolean"
		default:
			types[i] = "numeric"
		}
	}
	return types
}

// A target is what a script knows of a table that it has written to.
type target struct {
	origin  string          // of its first row
	merged  bool            // it has had rows of another origin too
	columns map[string]bool // that it has been created with, or been given
}

// appendCreate creates the table of a row if that is the first to come, and adds the columns that a later one brings.
func (s *Script) appendCreate(dst []byte, r *Row, known *target) []byte {
	t, first := r.Table, known.columns == nil
	if first {
		known.columns = map[string]bool{}
	}
	var definitions []string
	define := func(name, typeName string) {
		if !known.columns[name] {
			known.columns[name] = true
			definitions = append(definitions, string(appendName(nil, name))+" "+typeName)
		}
	}
	for i := 0; first && i < len(t.Columns); i++ {
		define(t.Columns[i].Name, t.typeName(&t.Columns[i].Type))
	}
	for i, name := range r.Names {
		define(name, r.Types[i])
	}
	if definitions == nil {
		return dst
	}
	dst = s.begin(s.endStatement(dst))
	if !first {
		const add = " ADD COLUMN IF NOT EXISTS "
		return fmt.Appendf(dst, "SET LOCAL client_min_messages = warning;\nALTER TABLE %s%s%s;\n", t.name, add, strings.Join(definitions, ","+add))
	}
	if t.schema != "" { // IF NOT EXISTS would need the right to create one, even where it exists
		dst = appendIf(dst, "to_regnamespace", t.schema, "IS NULL", "CREATE SCHEMA "+t.schema)
	}
	if t.PrimaryKey != nil {
		definitions = append(definitions, string(appendNames([]byte("PRIMARY KEY "), t.PrimaryKey)))
	}
	return appendIf(dst, "to_regclass", t.name, "IS NULL", fmt.Sprintf("CREATE TABLE %s (%s)", t.name, strings.Join(definitions, ", ")))
}

// appendIf has psql run a statement only if the look-up of a name gives that result.
func appendIf(dst []byte, lookUp, name, result, statement string) []byte {
	return fmt.Appendf(dst, "SELECT %s(%s) %s AS kpipe_needed \\gset\n\\if :kpipe_needed\n%s;\n\\endif\n", lookUp, appendLiteral(nil, []byte(name)), result, statement)
}
