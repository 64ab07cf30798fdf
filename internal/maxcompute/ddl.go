package maxcompute

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// TableOptions apply when a table is created.
type TableOptions struct {
	Lifecycle  int // days, or 0 for none
	Properties map[string]string
}

// CreateTable returns the statement that creates t unless it exists.
func CreateTable(name TableName, t *Table, options TableOptions) (string, error) {
	keys := make([]Field, len(t.PartitionKeys))
	for i, key := range t.PartitionKeys {
		keys[i] = key.Field
	}
	if len(t.Columns) == 0 {
		return "", fmt.Errorf("table %s would have no columns", name)
	}
	if len(keys) > maxPartitionLevels {
		return "", fmt.Errorf("a table has at most %d partition levels, not %d", maxPartitionLevels, len(keys))
	}
	if err := checkColumns(slices.Concat(t.Columns, keys)); err != nil {
		return "", err
	}
	sql := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (\n  %s\n)", name.sql(), definitions(t.Columns, ",\n  "))
	if len(keys) == 1 && t.PartitionKeys[0].Source != "" {
		key := t.PartitionKeys[0]
		sql += fmt.Sprintf("\nAUTO PARTITIONED BY (trunc_time(%s, %s) AS %s)",
			quoteName(key.Source), quoteText(string(key.Unit)), quoteName(key.Name))
	} else if len(keys) > 0 {
		sql += "\nPARTITIONED BY (" + definitions(keys, ", ") + ")"
	}
	if len(options.Properties) > 0 {
		var pairs []string
		for _, key := range slices.Sorted(maps.Keys(options.Properties)) {
			pairs = append(pairs, quoteText(key)+"="+quoteText(options.Properties[key]))
		}
		sql += "\nTBLPROPERTIES (" + strings.Join(pairs, ", ") + ")"
	}
	if options.Lifecycle > 0 {
		sql += fmt.Sprintf("\nLIFECYCLE %d", options.Lifecycle)
	}
	return sql + ";", nil
}

// Grow returns the statements that add to the columns have every column and
// nested field of want that they lack, and the columns that result. It only
// adds: where the two differ in type, have wins.
func Grow(name TableName, have, want []Field) (statements []string, grown []Field, err error) {
	g := grower{alter: "ALTER TABLE " + name.sql()}
	grown = g.fields("", have, want)
	if added := grown[len(have):]; len(added) > 0 {
		g.statements = append(g.statements, g.alter+" ADD COLUMNS IF NOT EXISTS ("+definitions(added, ", ")+");")
	}
	if len(g.statements) > 0 {
		err = checkColumns(grown)
	}
	return g.statements, grown, err
}

// Merge returns have with the columns and nested fields that Grow would add.
// Names that collide within want are kept, for CreateTable to refuse.
func Merge(have, want []Field) []Field { return new(grower).fields("", have, want) }

type grower struct {
	alter      string
	statements []string
}

func (g *grower) fields(prefix string, have, want []Field) []Field {
	grown := slices.Clone(have)
	for _, f := range want {
		path := prefix + quoteName(f.Name)
		if i := FieldIndex(have, f.Name); i >= 0 {
			grown[i].Type = g.nested(path, grown[i].Type, f.Type)
			continue
		}
		grown = append(grown, f)
		if prefix != "" {
			g.statements = append(g.statements, fmt.Sprintf("%s ADD COLUMN IF NOT EXISTS %s %s;", g.alter, path, f.Type))
		}
	}
	return grown
}

// nested leaves maps alone: no statement is known to grow a struct inside one.
func (g *grower) nested(path string, have, want *Type) *Type {
	switch {
	case have.Kind == Struct && want.Kind == Struct:
		return &Type{Kind: Struct, Fields: g.fields(path+".", have.Fields, want.Fields)}
	case have.Kind == Array && want.Kind == Array:
		return &Type{Kind: Array, Elem: g.nested(path+".element", have.Elem, want.Elem)}
	}
	return have
}

func definitions(fields []Field, separator string) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = quoteName(f.Name) + " " + f.Type.String()
	}
	return strings.Join(parts, separator)
}

func checkColumns(columns []Field) error {
	if len(columns) > MaxColumns {
		return fmt.Errorf("a table has at most %d columns, not %d", MaxColumns, len(columns))
	}
	return checkFields("", columns)
}

func checkFields(prefix string, fields []Field) error {
	seen := make(map[string]string, len(fields))
	for _, f := range fields {
		if err := CheckName(f.Name); err != nil {
			return fmt.Errorf("column %w", err)
		}
		if other, ok := seen[strings.ToLower(f.Name)]; ok {
			return fmt.Errorf("%s%s and %s%s would be one column: names must differ by more than case", prefix, other, prefix, f.Name)
		}
		seen[strings.ToLower(f.Name)] = f.Name
		inner := f.Type
		for inner.Elem != nil {
			inner = inner.Elem
		}
		if err := checkFields(prefix+f.Name+".", inner.Fields); err != nil {
			return err
		}
	}
	return nil
}
