package mcfake

import (
	"fmt"
	"slices"
	"strings"
)

type typeKind uint8

const (
	kindBoolean typeKind = iota
	kindTinyint
	kindSmallint
	kindInt
	kindBigint
	kindFloat
	kindDouble
	kindDecimal
	kindString
	kindVarchar
	kindChar
	kindBinary
	kindJSON
	kindDate
	kindDatetime
	kindTimestamp
	kindTimestampNTZ
	kindGeography
	kindVector
	kindIntervalDayTime
	kindIntervalYearMonth
	kindBlob
	kindArray
	kindMap
	kindStruct
)

var typeNames = []string{
	"boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "string", "varchar",
	"char", "binary", "json", "date", "datetime", "timestamp", "timestamp_ntz",
	"geography", "vector", "interval_day_time", "interval_year_month", "blob", "array", "map", "struct",
}

// A DECIMAL without arguments is the legacy type.
const legacyPrecision, legacyScale = 54, 18

// dataType is a column type. It is never changed: DDL builds new ones.
type dataType struct {
	kind      typeKind
	size      int // precision, length in characters, or dimension
	scale     int
	key, elem *dataType
	fields    []column
}

// column is a table's column or a struct's field.
type column struct {
	name    string
	typ     *dataType
	notNull bool
	comment string
}

func indexOf(columns []column, name string) int {
	return slices.IndexFunc(columns, func(c column) bool { return strings.EqualFold(c.name, name) })
}

func (t *dataType) isInteger() bool { return kindTinyint <= t.kind && t.kind <= kindBigint }
func (t *dataType) isTime() bool    { return kindDate <= t.kind && t.kind <= kindTimestampNTZ }
func (t *dataType) isComplex() bool { return t.kind >= kindArray }

// bits is the width of an integer type.
func (t *dataType) bits() int { return 8 << (t.kind - kindTinyint) }

func (t *dataType) wireType() uint64 {
	switch t.kind {
	case kindBoolean, kindTinyint, kindSmallint, kindInt, kindBigint, kindDate, kindDatetime:
		return 0
	case kindDouble:
		return 1
	case kindFloat:
		return 5
	}
	return 2
}

func (t *dataType) String() string {
	name := typeNames[t.kind]
	switch t.kind {
	case kindDecimal:
		if t.size != legacyPrecision || t.scale != legacyScale {
			return fmt.Sprintf("decimal(%d,%d)", t.size, t.scale)
		}
	case kindVarchar, kindChar:
		return fmt.Sprintf("%s(%d)", name, t.size)
	case kindVector:
		return fmt.Sprintf("vector(%s,%d)", t.elem, t.size)
	case kindArray:
		return fmt.Sprintf("array<%s>", t.elem)
	case kindMap:
		return fmt.Sprintf("map<%s,%s>", t.key, t.elem)
	case kindStruct:
		fields := make([]string, len(t.fields))
		for i, f := range t.fields {
			fields[i] = f.name + ":" + f.typ.String()
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	}
	return name
}
