package log

import (
	"encoding/json"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kpipe/internal/format"
	"kpipe/internal/testenv"
	"kpipe/internal/value"
)

func open(t interface{ Fatalf(string, ...any) }, o *format.DecodeOptions) format.Decoder {
	d, err := NewGrok(o)
	if err != nil {
		t.Fatalf("%s: %v", o.Grok, err)
	}
	return d
}

const noMatch = "(no match)"

func field(d format.Decoder, line, name string) any {
	text, err := d.AppendJSON(nil, []byte(line))
	if err != nil {
		return noMatch
	}
	var row map[string]any
	if err := json.Unmarshal(text, &row); err != nil {
		return err
	}
	return row[name]
}

// values has, for each pattern of a single value, texts that it must take whole, and after a | texts of
// which it must take no part. The texts are separated by two spaces.
var values = map[string]string{
	"WORD":                           "a_1  Müller  привет | -",
	"NOTSPACE":                       "a/b.c  é |",
	"BOOL":                           "true | untrue  falsehood",
	"INT":                            "-5  +5  007  12345678901234567890 | 3.14  1e5  1.5e-3  0x1F  .5",
	"POSINT":                         "5 | 0  -5  2.5  05",
	"NONNEGINT":                      "0  05 | -5  2.5",
	"BASE10NUM NUMBER":               "-5  -.5  3.14  1.5e-3  1E+5 | 1.2.3  0x1F",
	"BASE16NUM":                      "0x1F  0X1f  beef | 0x1G  value",
	"BASE16FLOAT":                    "0x1.8p3  1f.8 | 1g.8",
	"QUOTEDSTRING QS":                `"a \"b\" c"  'a'  ""  "it's" | "a  \"a\"  don't or can't do`,
	"UUID":                           "123e4567-e89b-12d3-a456-426614174000 | 123e4567-e89b-12d3-a456-4266141740001  0123e4567-e89b-12d3-a456-426614174000",
	"URN":                            "urn:isbn:0451  urn:a:b%20c | turn:a:b",
	"IPV4":                           "198.51.100.23  0.0.0.0 | 198.51.100.256  300.1.2.3  1.2.3.4.5  1.2.3  1.2.3.1000",
	"IPV6":                           "::1  ::  2001:db8::  ::ffff:198.51.100.23  64:ff9b::192.0.2.33  1:2:3:4:5:6:1.2.3.4  fe80::1%eth0.100 | ::ffff:198.51.100.256  1:2:3:4:5:6:7:8:9  1::2::3  std::vector  12345::1  ::12345  10:00:00",
	"IP":                             "198.51.100.23  2001:db8::1 | 198.51.100.256  300.1.2.3",
	"HOSTNAME":                       "a.example.com  my_host.example.com  _sip._tcp.example.com  bücher.example  a-b  " + strings.Repeat("a", 70) + " |",
	"IPORHOST SYSLOGHOST":            "198.51.100.23  198.51.100.23.example.com  1.2.3.4a  my_host |",
	"HOSTPORT":                       "example.com:8080  198.51.100.23:80 | example.com:80a",
	"EMAILADDRESS":                   "a@example.com  1st.user+tag@example.com  o'brien@example.com  jörg@example.com | @example.com",
	"EMAILLOCALPART":                 "1st.user+tag |",
	"USERNAME USER":                  "a.b-c_d  jörg |",
	"COMMONMAC":                      "00:1a:2b:3c:4d:5e | 00:1a:2b:3c:4d:5e:6f:70  00:1a:2b:3c:4d:5ef  100:1a:2b:3c:4d:5e",
	"WINDOWSMAC":                     "00-1a-2b-3c-4d-5e | 00-1a-2b-3c-4d-5e-6f",
	"CISCOMAC MAC":                   "001a.2b3c.4d5e | 001a.2b3c.4d5e.6f70  001a.2b3c.4d5e6",
	"UNIXPATH PATH":                  "/  /var/log/  /a//b  /data/dt=2019/part-0  /home/jörg/日志.txt  /r&d/#1 | a/b/c  ../a",
	"WINPATH":                        `C:\  C:\Program Files\a.txt  C:\a\ | 1C:\a`,
	"TTY":                            "/dev/pts/12  /dev/ttyS0 | /dev/pts/1a",
	"URIPROTO":                       "svn+ssh | 1http",
	"URIHOST":                        "example.com:8080 |",
	"URIPATH":                        "/  /a/  /a//b  /wiki/Köln  /a[0]/b |",
	"URIPARAM":                       "?q=köln&a[]=1 |",
	"URIPATHPARAM":                   "/?a=1  /a/?b=/c |",
	"URI":                            "http://example.com/  http://example.com?a=1  http://example.com#top  https://u:p@example.com:8443/a/?b#c  http://[::1]:80/a  file:///etc/hosts  http://my_host/a |",
	"MONTH":                          "Apr  April | Aprils  Maybe  Märy",
	"DAY":                            "Mon  Monday | Month",
	"MONTHNUM":                       "04  12 | 13  112",
	"MONTHDAY":                       "1  31 | 32  123",
	"YEAR":                           "19  2019 | 201  20190",
	"HOUR":                           "9  23 | 24  123",
	"MINUTE":                         "59 | 60  159",
	"SECOND ISO8601_SECOND":          "60  05.123 | 61  123",
	"TIME HAPROXYTIME":               "10:00  9:05:00,123 | 25:10:00  10:00:61  10:60  110:00",
	"DATE_US":                        "04/16/2019 | 04/16/201  104/16/2019",
	"DATE":                           "16.04.2019  2019-04-16  2019/04/16 | 2019-04-32",
	"DATE_EU":                        "16.04.2019 | 2019-04-16  32.04.2019",
	"DATESTAMP":                      "04/16/2019 10:00:00  2019-04-16 10:00:00 |",
	"ISO8601_TIMEZONE":               "+08:00  -0330  +08 | +08:60  +080",
	"TIMESTAMP_ISO8601":              "2019-04-16T10:00:00.123456789+08:00  2019-04-16 10:00:00+08  2019-04-16T10:00Z | 2019-04-16T10:00:61  12019-04-16T10:00:00  2019-04-16T10:00:00+25:00",
	"TZ":                             "UTC  CEST  PDT | AEST  BEST  UTC+8",
	"DATESTAMP_RFC822":               "Tue Apr 16 2019 10:00:00 CEST |",
	"DATESTAMP_RFC2822":              "Tue, 16 Apr 2019 10:00:00 +0800 | Tue, 16 Apr 2019 10:00:00 +08000",
	"DATESTAMP_OTHER":                "Tue Apr 16 10:00:00 UTC 2019 | Tue Apr 16 10:00:00 UTC 201",
	"DATESTAMP_EVENTLOG":             "20190416100000 | 201904161000001",
	"SYSLOGTIMESTAMP CISCOTIMESTAMP": "Apr 16 10:00:00.123 | Apr 16 10:00:61",
	"HTTPDATE":                       "16/Apr/2019:10:00:00 +0800 | 116/Apr/2019:10:00:00 +0800",
	"HAPROXYDATE":                    "16/Apr/2019:10:00:00.655 |",
	"SYSLOGFACILITY":                 "<4.6> |",
	"SYSLOG5424SD":                   `[a x="] y"][b] |`,
	"LOGLEVEL":                       "WARNING  info  error | stderr  terror  errors",
	"RUBY_LOGLEVEL":                  "WARN | WARNING",
	"JAVACLASS":                      "com.example.A$B | com.exämple.A",
	"JAVAMETHOD":                     "<init>  run$1 | 1run",
	"MAVEN_VERSION":                  "1.2.3-SNAPSHOT | 1.2.3.4  1.0-beta",
	"BIND9_DNSTYPE":                  "AAAA  NSEC3 | HTTPS",
	"CISCO_ACTION":                   "denied by ACL | undeleted",
	"EXIM_MSGID":                     "1a2b3c-4d5e6f-7g | 1a2b3c-4d5e6f-7g8h",
}

func TestPatternsTakeAWholeValueOrNothing(t *testing.T) {
	for names, texts := range values {
		good, bad, _ := strings.Cut(texts, " |")
		for name := range strings.FieldsSeq(names) {
			// A wildcard on either side would gladly take a part of the value.
			for _, pattern := range []string{"%{" + name + ":v}", "%{DATA}%{" + name + ":v}%{GREEDYDATA}", "^.*?%{" + name + ":v}.*?$"} {
				d := open(t, &format.DecodeOptions{Grok: pattern})
				for text := range strings.SplitSeq(good, "  ") {
					for _, line := range []string{text, "\t" + text + "\t"} {
						if got := field(d, line, "v"); got != text {
							t.Errorf("%s on %q: got %q", pattern, line, got)
						}
					}
				}
				for text := range strings.SplitSeq(strings.TrimSpace(bad), "  ") {
					if got := field(d, text, "v"); got != noMatch {
						t.Errorf("%s on %q: got %q, want no match", pattern, text, got)
					}
				}
			}
		}
	}
}

func TestEveryPatternCompiles(t *testing.T) {
	for name, d := range library() {
		if d.pattern == "" {
			t.Errorf("%s has a boundary, but is no pattern", name)
		}
		open(t, &format.DecodeOptions{Grok: "%{" + name + ":all}"})
	}
}

func TestValuesAmongOtherText(t *testing.T) {
	const access = `198.51.100.23 - - [16/Apr/2019:10:00:00 +0000] "GET /a HTTP/1.1" 200 5 `
	const proxy = `198.51.100.23:4100 [16/Apr/2019:10:00:00.655] in out/s1 0/0/1/2/3 200 5 - - ---- 1/1/1/1/0 0/0 `
	for _, c := range []struct{ pattern, line, name, want string }{
		{`%{GREEDYDATA}%{IP:v}`, "from 198.51.100.23", "v", "198.51.100.23"},
		{`%{GREEDYDATA}%{NUMBER:v}`, "took -12.5", "v", "-12.5"},
		{`%{GREEDYDATA}%{INT:v}`, "job-12", "v", "12"},
		{`%{GREEDYDATA}%{WORD:v}`, "by Müller", "v", "Müller"},
		{`%{IP:v}`, "src:2001:db8::1: refused", "v", "2001:db8::1"},
		{`%{IP:v}`, "::ffff:198.51.100.23:4100", "v", "::ffff:198.51.100.23"},
		{`%{IP:v}`, "host_198.51.100.23.", "v", "198.51.100.23"},
		{`%{IP:v} %{GREEDYDATA}`, "fe80::1%eth0 GET /a 200", "v", "fe80::1%eth0"},
		{`%{IP:v}:%{GREEDYDATA}`, "::ffff:198.51.100.23:4100", "v", "::ffff:198.51.100.23"},
		{`%{IP:v}:?%{INT}`, "198.51.100.23", "v", noMatch},
		{`%{MAC:v}`, "mac:00:1a:2b:3c:4d:5e", "v", "00:1a:2b:3c:4d:5e"},
		{`%{TIME:v}`, "16/Apr/2019:10:00:00", "v", "10:00:00"},
		{`%{INT:v}%{GREEDYDATA}`, "15ms", "v", "15"},
		{`%{INT:v}%{GREEDYDATA}`, "1.5ms", "v", noMatch},
		{`%{INT:v}`, "1920x1080", "v", "1920"},
		{`%{WORD:v}`, "用户admin登录", "v", "admin"},
		{`%{EMAILADDRESS:v}`, "to=<bob@example.com>,", "v", "bob@example.com"},
		{`%{URI:v}`, "http://example.com:80/a by bob@example.com", "v", "http://example.com:80/a"},
		{`%{QS:v}`, "don't say 'no'", "v", "'no'"},
		{`%{WORD} %{DATA:v}`, "go on and on", "v", "on and on"},

		// A pattern may itself ask for a cut.
		{`%{IPV4:v}\.%{INT}`, "198.51.100.23.4100", "v", "198.51.100.23"},
		{`%{INT}.%{INT:v}`, "3.14", "v", "14"},
		{`%{YEAR}%{MONTHNUM:v}%{MONTHDAY}`, "20190416", "v", "04"},
		{`%{HOSTNAME:v}_%{GREEDYDATA}`, "db_a_b", "v", "db"},
		{`%{HOSTNAME:v}\.example\.com`, "a.b.example.com", "v", "a.b"},
		{`[^:]*%{NOTSPACE:v}`, "a:b", "v", ":b"},
		{`%{DATA}%{URIPATH:v}`, "example.com/a/b", "v", "/a/b"},

		{`%{COMBINEDAPACHELOG}`, access + `"-" "tool \"beta\" 2"`, "user_agent.original", `tool \"beta\" 2`},
		{`%{COMBINEDAPACHELOG}`, access + `"/a?\" \"b" "-"`, "http.request.referrer", `/a?\" \"b`},
		{`%{COMMONAPACHELOG}`, "::ffff:" + access, "source.address", "::ffff:198.51.100.23"},
		{`%{COMMONAPACHELOG}`, "my_" + access, "source.address", "my_198.51.100.23"},
		{`%{HAPROXYHTTPBASE}`, proxy + `"GET /a/|b?c=\d HTTP/1.1"`, "url.original", `/a/|b?c=\d`},
		{`%{S3_ACCESS_LOG}`, `o b [16/Apr/2019:10:00:00 +0000] - - r op k - 200 - 1 1 1 1 "-" "-" -v1`, "aws.s3access.version_id", "-v1"},
		{`%{SYSLOG5424LINE}`, `<13>1 2019-04-16T10:00:00Z h a 1 - [x y="] z"] text`, "message", "text"},
		{`%{CISCOFW302013_302014_302015_302016}`, "Teardown TCP connection 1 for a:192.0.2.1/1 to b:192.0.2.2/2 duration 100:00:00 bytes 5 TCP Reset-I", "event.reason", "TCP Reset-I"},
		{`%{IPTABLES}`, "IN=e OUT= MAC=00:00:00:00:00:01:00:00:00:00:00:02:08:00 SRC=192.0.2.1 DST=192.0.2.2 LEN=1 TOS=0x00 PREC=0x00 TTL=1 ID=1 PROTO=UDP SPT=1 DPT=2 ", "source.mac", "00:00:00:00:00:02"},
	} {
		if got := field(open(t, &format.DecodeOptions{Grok: c.pattern}), c.line, c.name); got != c.want {
			t.Errorf("%s on %q: got %q, want %q", c.pattern, c.line, got, c.want)
		}
	}
}

func TestIPAgreesWithNetip(t *testing.T) {
	d := open(t, &format.DecodeOptions{Grok: "%{IP:v}"})
	parts := rapid.SampledFrom([]string{"0:", "1:", "ffff:", "a0:", "1:2:3:", ":", "::", "1", "db8", "1.2.3.4", "255.255.255.255"})
	testenv.Check(t, func(t *rapid.T) {
		for _, pieces := range rapid.SliceOfN(rapid.SliceOfN(parts, 1, 6), 50, 50).Draw(t, "texts") {
			text := strings.Join(pieces, "")
			_, err := netip.ParseAddr(text)
			if got := field(d, text, "v"); (got == text) != (err == nil) && !regexp.MustCompile(`\b0\d+\.`).MatchString(text) {
				t.Fatalf("%s: got %q, and netip %v", text, got, err)
			}
		}
	})
}

func TestNoCaptureIsDroppedOrRetypedInSilence(t *testing.T) {
	for _, c := range []struct {
		pattern, fields, line, want string // ! starts a part of the error
		repeated, surplus           int64
	}{
		{pattern: `%{WORD:a} %{WORD:a}`, line: "x y", want: `{"a":"x"}`, repeated: 1},
		{pattern: `%{WORD:a} %{WORD:a}`, line: "x x", want: `{"a":"x"}`},
		{pattern: `(?:%{INT:a},)+`, line: "1,2,", want: `{"a":"2"}`, repeated: 1},
		{pattern: `%{DATA:a},%{WORD:a}`, line: ",y", want: `{"a":"y"}`},
		{pattern: `%{INT:a:int}|%{WORD:a}`, line: "x", want: `{"a":"x"}`},
		{pattern: `x%{INT:a}|y%{INT:a:int}`, line: "y07", want: `{"a":7}`},
		{pattern: `%{WORD:a} %{WORD:a.b} %{WORD:[a][c]} (?<@é>.)`, line: "w x y z", want: `{"a":"w","a.b":"x","[a][c]":"y","@é":"z"}`},
		{pattern: `%{DATA:a},%{DATA:b:int},(?:%{INT:c})?`, line: ",,", want: `{"a":"","b":null,"c":null}`},
		{pattern: `%{INT:a}`, line: "007", want: `{"a":"007"}`},
		{pattern: `%{INT:a:int}`, line: "9007199254740993", want: `{"a":9007199254740993}`},
		{pattern: `%{INT:a:int}`, line: "9223372036854775808", want: "!out of range"},
		{pattern: `%{NUMBER:a:int}`, line: "1.5", want: "!field a"},
		{pattern: `%{WORD:a:int}`, line: "x", want: "!field a"},
		{pattern: `%{NUMBER:a:float}`, line: "1e999", want: "!field a"},
		{pattern: `%{NUMBER:a:decimal(5,2)}`, line: "1.5", want: `{"a":1.50}`},
		{pattern: `%{SYSLOG5424PRI}`, line: "<99999999999999999999>", want: "!out of range"},
		{pattern: `%{INT:a:int}`, fields: "a", line: "7", want: `{"a":7}`},
		{pattern: `%{INT:a:int}`, fields: "a:string", line: "07", want: `{"a":"07"}`},
		{pattern: `%{WORD:a} %{WORD:b}`, fields: "a", line: "x y", want: `{"a":"x"}`, surplus: 1},
		{pattern: `%{SYSLOG5424PRI}%{WORD:a}`, fields: "a", line: "<1>x", want: `{"a":"x"}`},
	} {
		o := &format.DecodeOptions{Grok: c.pattern}
		if c.fields != "" {
			o.Fields, _ = value.ParseFields(c.fields)
		}
		got, err := open(t, o).AppendJSON(nil, []byte(c.line))
		part, fails := strings.CutPrefix(c.want, "!")
		if fails != (err != nil) || fails && !strings.Contains(err.Error(), part) || !fails && string(got) != c.want {
			t.Errorf("%s on %q: got %s, %v; want %s", c.pattern, c.line, got, err, c.want)
		}
		counts := map[string]int64{}
		for _, w := range o.Warnings {
			counts[w.Counter] = w.Messages.Load()
		}
		if counts["repeated_captures"] != c.repeated || counts["surplus_fields"] != c.surplus {
			t.Errorf("%s on %q: counted %v", c.pattern, c.line, counts)
		}
	}
	for _, pattern := range []string{`%{WORD:__base64__}`, `%{INT:a:integr}`, `%{INT:a:int:b}`} {
		if _, err := NewGrok(&format.DecodeOptions{Grok: pattern}); err == nil {
			t.Errorf("%s was accepted", pattern)
		}
	}
}

func TestMatchingTakesLinearTime(t *testing.T) {
	d := open(t, &format.DecodeOptions{Grok: `(?<v>(?:a*)*)%{DATA}%{GREEDYDATA}%{DATA}b`})
	if got := field(d, strings.Repeat("a", 200_000), "v"); got != noMatch {
		t.Errorf("got %.20q", got)
	}
}

// FuzzMatcher holds the matcher to package regexp, where there are no boundaries.
func FuzzMatcher(f *testing.F) {
	f.Add(`(?i)\bé+?|[^a]*$`, `x*|(y)`, "aÉé\nxx\xff")
	f.Add(`^a.*`, `b{2,3}?`, "acbbbb")
	f.Fuzz(func(t *testing.T, first, second, message string) {
		expression := "(?P<0>" + first + ")(?P<1>" + second + ")"
		want, err := regexp.Compile(expression)
		if err != nil || strings.Contains(first+second, "<") || !regexp.MustCompile(`^[^()]*(\([^()]*\)[^()]*)*$`).MatchString(first+"()"+second) {
			return
		}
		m, err := newMatcher(expression, []group{{capture: new(capture)}, {capture: new(capture)}})
		if err != nil {
			t.Fatal(err)
		}
		s := m.searches.Get().(*search)
		found, _ := m.find(s, []byte(message))
		var got []int
		if found {
			got = []int{s.marks[0].at, s.marks[len(s.marks)-1].at}
		}
		if where := want.FindStringIndex(message); !slices.Equal(got, where) {
			t.Fatalf("got %v, want %v", got, where)
		}
	})
}

func BenchmarkCombinedLog(b *testing.B) {
	d := open(b, &format.DecodeOptions{Grok: "%{COMBINEDAPACHELOG}"})
	line := []byte(`198.51.100.23 - bob [16/Apr/2019:10:00:00 +0000] "GET /a/b?c=1 HTTP/1.1" 200 5120 "https://example.com/" "Mozilla/5.0 (X11; Linux x86_64)"`)
	b.ReportAllocs()
	var out []byte
	for b.Loop() {
		out, _ = d.AppendJSON(out[:0], line)
	}
}
