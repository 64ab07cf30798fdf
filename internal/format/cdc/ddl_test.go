package cdc

import "testing"

func TestKindOfDDL(t *testing.T) {
	for statement, want := range map[string]string{
		"CREATE TABLE t (k int)":                  "CREATE",
		"/* by a tool */ -- note\n drop table t":  "ERASE",
		"create unique index i on t (k)":          "CINDEX",
		"DROP INDEX i ON t":                       "DINDEX",
		"alter\ntable t add w int":                "ALTER",
		"/* a */ alter table t /**/ drop index i": "ALTER",
		"/** a **/ select /* b */ truncate(1, 2)": "QUERY",
		"truncate t":          "TRUNCATE",
		"rename table a to b": "RENAME",
		"create tablespace s": "QUERY",
		"":                    "QUERY",
	} {
		if got := kindOfDDL([]byte(statement)); got != want {
			t.Errorf("%q is %s, want %s", statement, got, want)
		}
	}
}
