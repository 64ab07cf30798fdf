package mcsink

import (
	"strings"
	"unicode"
	"unicode/utf8"

	mc "kpipe/internal/maxcompute"
	"kpipe/internal/stream"
)

// columnName is the column that a field goes to if none has its very name:
// __key__ goes to key, and tag.desc to tag_desc. Letters outside ASCII stay,
// since turning them into underscores would make every such name the same.
func columnName(field string) string {
	if _, ok := stream.AttributeNamed([]byte(field)); ok {
		return strings.Trim(field, "_")
	}
	return strings.Map(func(r rune) rune {
		if !mc.IsNameRune(r) && (r < utf8.RuneSelf || unicode.IsPunct(r) || unicode.IsSpace(r)) {
			return '_'
		}
		return r
	}, field)
}

// findColumn returns the index of the column that a field goes to, or -1.
func findColumn(columns []mc.Field, field string) int {
	if i := mc.FieldIndex(columns, field); i >= 0 {
		return i
	}
	return mc.FieldIndex(columns, columnName(field))
}

func sameColumn(a, b string) bool { return strings.EqualFold(columnName(a), columnName(b)) }
