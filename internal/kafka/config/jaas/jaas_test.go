package jaas

import (
	"maps"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kpipe/internal/testenv"
)

var valid = map[string]string{ // each with the password that it gives
	`a.M required password="p";`:                                           "p",
	`a.M REQUIRED password = p`:                                            "p",
	`a.M required password='p"q';`:                                         `p"q`,
	`a.M required password="\"\\\t\101\d//;}#";`:                           "\"\\\tAd//;}#",
	"a.M\u00a0required\u00a0password=\"ü\";":                               "ü",
	`a.M required password="";`:                                            "",
	`KafkaClient{a.M required password="p";};`:                             "p",
	`"KafkaClient" { a.M required password="p" }`:                          "p",
	"// a\r/* b\n*/KafkaClient\r\n{\ta.M # c\n required password=\"p\";};": "p",
	`Client { a.Z required password="z"; }; KafkaClient { a.M optional password="p"; b.N required; };`: "p",
}

var invalid = map[string]string{
	``:                                "line 1: expected the class of a login module",
	`a.M password="s3cr3t";`:          "line 1: expected the class of a login module and then required, requisite, sufficient or optional",
	"a.M required\npassword=\"s3cr3t": "line 2: a quote is not closed",
	`a.M required password "s3cr3t";`: `line 1: expected NAME="VALUE", or the ; that ends the module`,
	`a.M required password=;`:         "line 1: expected a value after =",
	`a.M required password=“s3cr3t”;`: `line 1: a curly quote; write " instead`,
	`"a.M required password=s3cr3t;"`: "the whole value is in quotes; remove the outer pair",
	"a.M required a=\"\xfc\";":        "line 1: not UTF-8; save the file as UTF-8",
	"\n/* s3cr3t":                     "line 2: a comment is not closed",
	`KafkaClient { a.M required;`:     "line 1: expected a closing }",
	`KafkaClient { };`:                "line 1: expected the class of a login module",
	`KafkaServer { a.M required; };`:  "no KafkaClient entry, only KafkaServer",
	"KafkaClient { a.M required; };\nKafkaClient { a.M required; };": "line 2: a second KafkaClient entry",
}

func TestSpellings(t *testing.T) {
	for text, want := range valid {
		modules, err := Parse(text, "KafkaClient")
		if err != nil || modules[0].Name() != "M" || !maps.Equal(modules[0].Options, map[string]string{"password": want}) {
			t.Errorf("%q: got %q, %v", text, modules, err)
		}
	}
}

func TestErrorsGiveTheLineAndNoText(t *testing.T) {
	for text, want := range invalid {
		if _, err := Parse(text, "KafkaClient"); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(text) + `"`
}

func TestAnyPasswordSurvivesQuoting(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		password := rapid.String().Draw(t, "password")
		modules, err := Parse("a.M required password="+quote(password)+";", "KafkaClient")
		if err != nil || modules[0].Options["password"] != password {
			t.Fatalf("got %q, %v", modules, err)
		}
	})
}

// FuzzParse wants an error that gives a line, or modules that read the same when written out again.
func FuzzParse(f *testing.F) {
	for _, samples := range []map[string]string{valid, invalid} {
		for text := range samples {
			f.Add(text)
		}
	}
	located := regexp.MustCompile(`^(line \d+: |no KafkaClient entry|the whole value)`)
	f.Fuzz(func(t *testing.T, text string) {
		modules, err := Parse(text, "KafkaClient")
		if err != nil {
			if !located.MatchString(err.Error()) {
				t.Fatalf("no place in %q", err)
			}
			return
		}
		again := modules[0].Class + " required"
		for name, value := range modules[0].Options {
			again += " " + quote(name) + "=" + quote(value)
		}
		if second, err := Parse(again, "KafkaClient"); err != nil || !maps.Equal(second[0].Options, modules[0].Options) {
			t.Fatalf("%q reads as %q, %v", again, second, err)
		}
	})
}
