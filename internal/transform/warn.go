package transform

import (
	"fmt"
	"strconv"
	"strings"

	"kpipe/internal/app"
)

// warn tells of what was probably a mistake, and of every value that was dropped or altered.
func (p *plan) warn(env *app.Env) {
	for _, s := range p.named {
		if s.presence.AlwaysMissing() && !s.isOp {
			env.Warnf("%s was missing from every row; %s", s.Source, s.probableMistake())
		}
	}
	p.key.warn(env)
	p.value.warn(env)
	switch p.table.(type) {
	case *textTable:
		if n := env.Stats.Counter(countDelimiters).Load(); n > 0 {
			env.Warnf("%s held the delimiter or a line break, which text does not quote; --output csv does", plural(n, "cell"))
		}
	case *csvTable:
		if n := env.Stats.Counter(countGuarded).Load(); n > 0 {
			env.Warnf("%s that a spreadsheet would run as a formula got a leading '; --exact-cells leaves it out", plural(n, "cell"))
		}
	}
}

func (s *selection) probableMistake() string {
	switch source := s.Source.String(); {
	case strings.HasPrefix(source, "."):
		return "a path starts with no dot"
	case strings.Contains(source, ",") && !strings.ContainsAny(source, "[{("):
		return "columns are separated by spaces, not commas"
	case s.Name != source: // the shell takes the quotes off name='text'
		return fmt.Sprintf(`is it spelled right? A constant is typed as "%s='%s'"`, s.Name, source)
	}
	return "is it spelled right?"
}

func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.FormatInt(n, 10) + " " + noun + "s"
}
