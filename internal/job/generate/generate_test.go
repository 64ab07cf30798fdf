package generate

import "testing"

func TestDatesAreReadAsDataWorksReadsThem(t *testing.T) {
	for _, c := range []struct{ text, pattern, want string }{
		{"16/04/2019", "dd/MM/yyyy", "2019-04-16 00:00:00"},
		{"2019-04-16 00:02:03", "yyyy-MM-dd hh:mm:ss", "2019-04-16 00:02:03"},
		{"2019-04-16 00:02 PM", "yyyy-MM-dd hh:mm a", "2019-04-16 12:02:00"},
		{"2019-04-16 1:02:03", datePattern, "2019-04-16 01:02:03"},
		{"2019-04-16 01:02:03.5", datePattern, "2019-04-16 01:02:03"},
		{"01:02:03, 16.04.19", "HH:mm:ss, dd.MM.yy", "2019-04-16 01:02:03"},
		{"2019-04-16 01:02:03.456 +0800", "yyyy-MM-dd HH:mm:ss.SSS Z", "2019-04-16 01:02:03"},
		{"2019-04-16 13:02:03", "yyyy-MM-dd hh:mm:ss", ""},
		{"2019-02-30 01:02:03", datePattern, ""},
	} {
		if got, err := ReadDate(c.text, c.pattern); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%q as %s: got %q, %v; want %q", c.text, c.pattern, got, err, c.want)
		}
	}
}
