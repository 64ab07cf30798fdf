package cdc

import (
	"strings"

	"kpipe/internal/value"
)

// sqlKinds has the names of types in Canal and in DataWorks's layout 2.0, where they differ from ours.
var sqlKinds = map[string]value.Kind{
	"mediumint": value.Int, "year": value.Int, "int64": value.BigInt, "bit": value.Decimal, "numeric": value.Decimal, "real": value.Double,
	"timestamp": value.TimestampTZ, "zoned_datetime": value.TimestampTZ,
	"varbinary": value.Bytes, "tinyblob": value.Bytes, "blob": value.Bytes, "mediumblob": value.Bytes, "longblob": value.Bytes,
	"tinytext": value.String, "text": value.String, "mediumtext": value.String, "longtext": value.String, "enum": value.String, "set": value.String,
}

// parseSQLType reads a type of MySQL's, such as int(10) unsigned or decimal(10,2).
func parseSQLType(text string) (t value.Type, known bool) {
	text = strings.ToLower(text)
	name := baseName(text)
	t.Kind, known = sqlKinds[name]
	if !known {
		t.Kind, known = value.KindNamed(name)
	}
	_, size, _ := strings.Cut(text, "(")
	size, _, _ = strings.Cut(size, ")")
	switch {
	case t.Kind >= value.Array || t.Kind == value.Null:
		return value.Type{}, false
	case t.Kind == value.BigInt && strings.Contains(text, "unsigned"):
		t = value.Type{Kind: value.Decimal, Precision: 20}
	case t.Kind.IsInteger() && strings.Contains(text, "unsigned"):
		t.Kind++
	case name == "decimal" || name == "numeric" || name == "varchar" || name == "char":
		if sized, err := value.ParseType(strings.Replace(name, "numeric", "decimal", 1) + "(" + size + ")"); err == nil {
			t = sized
		}
	}
	return t, known
}

func baseName(sqlType string) string {
	if end := strings.IndexAny(sqlType, "( "); end >= 0 {
		return sqlType[:end]
	}
	return sqlType
}

// sqlTypeName is the reverse of parseSQLType.
func sqlTypeName(t *value.Type) string {
	switch t.Kind {
	case value.String:
		if t.Length == 0 {
			return "text"
		}
	case value.Bytes:
		return "blob"
	case value.Timestamp:
		return "datetime"
	case value.TimestampTZ:
		return "timestamp"
	case value.Array, value.Map, value.Row, value.Null:
		return "json"
	default:
	}
	return t.ResultName()
}
