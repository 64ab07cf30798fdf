package mcsink

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	mc "kpipe/internal/maxcompute"
	"kpipe/internal/stream"
)

// A rowMaker writes JSON that mostly fits a type, and now and then is at or past the edge of a shortcut.
type rowMaker struct{ *rand.Rand }

func (m rowMaker) pick(from ...string) string { return from[m.IntN(len(from))] }

func (m rowMaker) rarely() bool { return m.IntN(60) == 0 }

func (m rowMaker) value(t *mc.Type) string {
	switch {
	case m.IntN(10) == 0:
		return "null"
	case m.rarely():
		return m.pick("true", "-0", "1.0", "1e2", "1E2", "2147483648", "9223372036854775808", "0.12345678901234567", `""`, `"7"`,
			`"a\"b"`, "[]", "[ 1 ]", "{}", `{"__base64__":"AP8="}`, `"2019-02-30 00:00:00"`, "["+strings.Repeat("{},", 2000)+"{}]")
	}
	switch t.Kind {
	case mc.Struct:
		return m.object(t.Fields)
	case mc.Array:
		items := make([]string, m.IntN(4))
		if t.Elem.Kind == mc.BigInt && m.IntN(10) == 0 {
			items = make([]string, 126+m.IntN(4))
		}
		for i := range items {
			items[i] = "1"
			if len(items) < 4 {
				items[i] = m.value(t.Elem)
			}
		}
		return "[" + strings.Join(items, m.pick(",", ", ")) + "]"
	case mc.Map:
		return `{"k":` + m.value(t.Elem) + "}"
	case mc.String:
		if m.IntN(10) == 0 {
			return `"` + strings.Repeat("x", 120+m.IntN(16)) + `"`
		}
		return m.pick(`"a"`, `"1234567"`, `"12345678"`, `"日本語"`, `"#},]!"`)
	case mc.Boolean:
		return m.pick("true", "false")
	case mc.Double, mc.Decimal:
		return m.pick("0", "-0.0", "12.5", "-99.99", "1.5e3")
	case mc.Timestamp, mc.TimestampNTZ:
		return m.pick(`"2019-04-16T09:30:00Z"`, `"1969-12-31 23:59:59.5"`, `"2019-04-16T09:30:00+08:00"`, "1555372800123")
	case mc.BigInt:
		return m.pick("0", "64", "-65", "999999999999999999", "9223372036854775807")
	default:
		return m.pick("0", "63", "-1", "2147483647")
	}
}

func (m rowMaker) object(fields []mc.Field) string {
	var members []string
	for _, f := range fields {
		name := f.Name
		if m.IntN(500) == 0 {
			name = m.pick(strings.ToUpper(name), name+"x", name[:len(name)-1], fields[0].Name)
		}
		if m.IntN(10) > 0 {
			members = append(members, `"`+name+m.pick(`":`, `":`, "\": \t")+m.value(f.Type))
		}
	}
	if last := len(members) - 1; last > 0 && m.rarely() {
		members[0], members[last] = members[last], members[0]
	}
	return m.pick("{", "{ ") + strings.Join(members, m.pick(",", " , ")) + m.pick("}", " }")
}

func TestAWalkWritesWhatTheGeneralWayWrites(t *testing.T) {
	table := []string{"--column=s:string", "--column=b:boolean", "--column=i:int", "--column=l:bigint", "--column=d:double",
		"--column=ts:timestamp", "--column=ntz:timestamp_ntz", "--column=dec:decimal(10,2)", "--column=m:map<string,struct<a:int>>",
		"--column=list:array<bigint>", "--column=o:struct<s:string,d:double,in:struct<b:boolean>,t:array<array<timestamp>>>",
		"--column=os:array<struct<a:int,b:int,c:int,d:int,e:int,f:int,g:int,h:int,s:string>>", "--column=thirteen_long:int",
		"--column=fourteen_long_:int", "--column=a_name_of_more_than_two_words:string", "--column=two_byte_tag:string"}
	for _, flags := range []string{"", "--ignore-unknown", "--max-cell-size=130", "--timezone=Asia/Bangkok --time-precision=seconds --min-time=1970-01-01",
		"--metadata=message_offset,__key__ --partition=ds=1", "--partition-by=ts", "--partition-by=s", "--partition-by=__timestamp__"} {
		t.Run(flags, func(t *testing.T) {
			args := append(strings.Fields(flags), table...)
			walking, general := newTestEncoder(t, "", args...), newTestEncoder(t, "", args...)
			general.walker = nil
			maker, walked := rowMaker{rand.New(rand.NewPCG(1, 2))}, 0
			const rows = 2000
			for i := range rows {
				line := maker.object(general.declared)
				if i%2 == 0 {
					line = `{"__topic__":"t","__offset__":1,"__timestamp__":5,"__key__":{"__base64__":"aGk="},"__value__":` + line + "}"
				}
				var row stream.Row
				if err := row.Parse([]byte(line)); err != nil {
					t.Fatal(err)
				}
				var got, want output
				w := walking.walker
				w.pause, w.misses = 0, 1
				gotErr, wantErr := walking.encode(&row, &got), general.encode(&row, &want)
				if fmt.Sprint(gotErr) != fmt.Sprint(wantErr) || !reflect.DeepEqual(got, want) {
					t.Fatalf("%s\n got %v, %v\nwant %v, %v", line, got, gotErr, want, wantErr)
				}
				if w.misses == 0 {
					walked++
				}
			}
			if walked < rows/50 {
				t.Errorf("only %d of %d rows were walked", walked, rows)
			}
		})
	}
}

func TestOddRowsDoNotEndTheWalksForGood(t *testing.T) {
	e := newTestEncoder(t, "", "--column=a:int", "--column=b:int")
	encode := func(times int, line string) {
		var row stream.Row
		for range times {
			if err := errors.Join(row.Parse([]byte(line)), e.encode(&row, new(output))); err != nil {
				t.Fatal(err)
			}
		}
	}
	encode(1, `{"a":1,"b":2}`)
	encode(10_000, `{"B":2,"A":1}`)
	if e.walker.misses > 200 {
		t.Errorf("%d walks were wasted", e.walker.misses)
	}
	if encode(maxPause+2, `{"a":1,"b":2}`); e.walker.misses != 0 {
		t.Error("rows in order are no longer walked")
	}
}
