package cdc

import (
	"regexp"
	"sync"
)

// ddlKinds are the names that Canal and DataWorks share, with the statements that get them.
var ddlKinds = sync.OnceValue(func() []ddlKind {
	const spaceOrComments = `(?is)^(?:\s|/\*.*?\*/|--[^\n]*\n)*`
	var kinds []ddlKind
	for _, k := range [][2]string{
		{"CINDEX", `create\s+(?:(?:unique|fulltext|spatial)\s+)?index`},
		{"DINDEX", `drop\s+index`},
		{"CREATE", `create\s+(?:temporary\s+)?table`},
		{"ERASE", `drop\s+(?:temporary\s+)?table`},
		{"ALTER", `alter\s+table`},
		{"TRUNCATE", `truncate`},
		{"RENAME", `rename`},
	} {
		kinds = append(kinds, ddlKind{k[0], regexp.MustCompile(spaceOrComments + k[1] + `\b`)})
	}
	return kinds
})

type ddlKind struct {
	name    string
	pattern *regexp.Regexp
}

func kindOfDDL(statement []byte) string {
	for _, kind := range ddlKinds() {
		if kind.pattern.Match(statement) {
			return kind.name
		}
	}
	return "QUERY"
}

func isDDLKind(kind string) bool {
	switch kind {
	case "CREATE", "ALTER", "ERASE", "QUERY", "TRUNCATE", "RENAME", "CINDEX", "DINDEX":
		return true
	}
	return false
}

func isMarkerKind(kind string) bool {
	switch kind {
	case "MHEARTBEAT", "HEARTBEAT", "TRANSACTION_BEGIN", "TRANSACTION_END", "GTID", "XACOMMIT", "XAROLLBACK":
		return true
	}
	return false
}
