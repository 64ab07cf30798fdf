package cdc

import (
	"regexp"
	"sync"
)

// ddlKinds has a group for each name that Canal and DataWorks share, which matches the statements that get it.
var ddlKinds = sync.OnceValue(func() *regexp.Regexp {
	const spaceOrComments = `(?:\s|/\*(?:[^*]|\*+[^*/])*\*+/|--[^\n]*\n)*`
	return regexp.MustCompile(`(?i)^` + spaceOrComments + `(?:` +
		`(?<CINDEX>create\s+(?:(?:unique|fulltext|spatial)\s+)?index)|(?<DINDEX>drop\s+index)|` +
		`(?<CREATE>create\s+(?:temporary\s+)?table)|(?<ERASE>drop\s+(?:temporary\s+)?table)|` +
		`(?<ALTER>alter\s+table)|(?<TRUNCATE>truncate)|(?<RENAME>rename))\b`)
})

func kindOfDDL(statement []byte) string {
	for i, group := range ddlKinds().FindSubmatch(statement) {
		if i > 0 && group != nil {
			return ddlKinds().SubexpNames()[i]
		}
	}
	return "QUERY"
}

// IsTruncate reports whether a statement empties its table.
func IsTruncate(statement []byte) bool { return kindOfDDL(statement) == "TRUNCATE" }

var dropsPartition = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\b(drop|truncate|exchange)\s+partition\b`) })

// removesRows reports whether a statement deletes rows, for which no change is logged.
func removesRows(statement []byte) bool {
	kind := kindOfDDL(statement)
	return kind == "TRUNCATE" || kind == "ERASE" || kind == "ALTER" && dropsPartition().Match(statement)
}

func isDDLKind(kind string) bool {
	return kind == "QUERY" || kind == "DDL" || ddlKinds().SubexpIndex(kind) > 0
}

func isMarkerKind(kind string) bool {
	switch kind {
	case "MHEARTBEAT", "HEARTBEAT", "TRANSACTION_BEGIN", "TRANSACTION_END", "GTID", "XACOMMIT", "XAROLLBACK", "BEGIN", "COMMIT", "TIDB_WATERMARK":
		return true
	}
	return false
}
