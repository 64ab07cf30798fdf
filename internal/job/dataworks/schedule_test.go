package dataworks

import (
	"testing"
	"time"
)

func TestSchedulingParameters(t *testing.T) {
	scheduled := time.Date(2020, 3, 31, 0, 30, 15, 0, time.UTC)
	for value, want := range map[string]string{
		"$bizdate":                       "20200330",
		"${bdp.system.bizdate}":          "20200330",
		"$cyctime":                       "20200331003015",
		"${yyyy-mm-dd}":                  "2020-03-30",
		"${yyyymmdd-30}":                 "20200229",
		"${yyyymm-1}":                    "202002",
		"${yyyy-2}":                      "2018",
		"$[yyyy-mm-dd-1]T$[hh24:mi]":     "2020-03-30T00:30",
		"$[yyyymmdd+7*2]":                "20200414",
		"$[yyyymmddhh24-1/24]0000":       "20200330230000",
		"$[hh24miss-31/24/60]":           "235915",
		"$[yyyymmddhh24 - 1 - 010/24]":   "2020032914",
		"$[add_months(yyyymmdd,-1)]":     "20200229",
		"$[add_months(yyyymmdd, 12*2)]":  "20220331",
		"$[yy/hh12]":                     "20/12",
		"pa$$word $HOME ${HOME} $[1] $(": "pa$$word $HOME ${HOME} $[1] $(",
	} {
		if got, err := evaluate(value, scheduled); got != want || err != nil {
			t.Errorf("%s gave %s, %v; want %s", value, got, err, want)
		}
	}
	for _, value := range []string{"${yyyymmddhh24}", "$[yyyymmdd-1/0]", "$[yyyyqq]", "$[add_months(yyyymm,1/2)]", "$[yyyymmdd+99999999999]"} {
		if got, err := evaluate(value, scheduled); err == nil {
			t.Errorf("%s gave %s", value, got)
		}
	}
}
