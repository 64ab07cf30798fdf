package value

import (
	"strings"
	"testing"
)

func TestRoundInEachMode(t *testing.T) {
	inputs := strings.Fields("0.55 0.25 0.251 0.11 0.1 -0.11 -0.25 9.99 1e-99999999")
	for name, want := range map[string]string{
		"up":        "0.6 0.3 0.3 0.2 0.1 -0.2 -0.3 10.0 0.1",
		"down":      "0.5 0.2 0.2 0.1 0.1 -0.1 -0.2 9.9 0.0",
		"ceiling":   "0.6 0.3 0.3 0.2 0.1 -0.1 -0.2 10.0 0.1",
		"floor":     "0.5 0.2 0.2 0.1 0.1 -0.2 -0.3 9.9 0.0",
		"HALF_UP":   "0.6 0.3 0.3 0.1 0.1 -0.1 -0.3 10.0 0.0",
		"half_down": "0.5 0.2 0.3 0.1 0.1 -0.1 -0.2 10.0 0.0",
		"half_even": "0.6 0.2 0.3 0.1 0.1 -0.1 -0.2 10.0 0.0",
	} {
		mode, err := ParseRounding(name)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, input := range inputs {
			n, _ := ParseNumber([]byte(input))
			text, err := n.Round(1, mode).AppendFixed(nil, 3, 1)
			if err != nil {
				t.Errorf("%s of %s: %v", name, input, err)
			}
			got = append(got, string(text))
		}
		if text := strings.Join(got, " "); text != want {
			t.Errorf("%s: got %s, want %s", name, text, want)
		}
	}
}
