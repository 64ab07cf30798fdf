package kafkasource

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"kpipe/internal/app"
	"kpipe/internal/kafka/config"
	"kpipe/internal/ranges"
	"kpipe/internal/stream"
)

const (
	resetBeginning = "beginning"
	resetEnd       = "end"
	resetFail      = "fail"

	unlimited = math.MaxInt64
)

type options struct {
	topics     []string
	pattern    *regexp.Regexp
	partitions []int32
	shard      ranges.Shard
	rangesFile string
	ranges     []ranges.Range
	identity   stream.Source

	from, to     ranges.Positions
	since, until int64 // epoch milliseconds; -unlimited and unlimited if not given
	exactTime    bool

	follow      bool
	endless     bool // nothing in the log ends the read
	discover    time.Duration
	stopMessage []byte
	idle, stall time.Duration
	limit       int64 // -n or --expect
	expect      bool
	timeout     time.Duration

	group       string // the group to commit to
	offsetGroup string // the group that "committed" means
	reset       string

	rate, partitionRate, byteRate float64

	plan  bool
	split int64

	marks               bool
	checkpoint, outFile string
	waveRecords         int64
	waveInterval        time.Duration

	uncommitted    bool
	fetchesFixed   bool // the user has set fetch.max.bytes
	connectTimeout time.Duration
}

// member reports whether the read takes its partitions from a consumer group.
func (o *options) member() bool { return o.group != "" && o.follow }

func parseOptions(f *cli.Context, now time.Time) (*options, error) {
	o := &options{
		topics: app.SplitList(f.StringSlice("topic")), rangesFile: f.String("ranges"), exactTime: f.Bool("exact-time"),
		follow: f.Bool("follow"), discover: f.Duration("discover"), idle: f.Duration("idle-timeout"), stall: f.Duration("stall-timeout"),
		limit: unlimited, expect: f.IsSet("expect"), timeout: f.Duration("timeout"),
		group: f.String("group"), reset: f.String("reset"), rate: f.Float64("rate"), partitionRate: f.Float64("partition-rate"),
		plan: f.Bool("plan"), split: cmp.Or(f.Int64("split"), unlimited),
		marks: f.Bool("marks"), checkpoint: f.String("checkpoint"), outFile: f.String("out-file"),
		waveRecords: cmp.Or(f.Int64("wave-records"), unlimited), waveInterval: f.Duration("wave-interval"),
	}
	if f.IsSet("max-records") || o.expect {
		o.limit = max(f.Int64("max-records"), f.Int64("expect"))
	}
	if f.IsSet("stop-message") {
		o.stopMessage = append([]byte{}, f.String("stop-message")...)
	}
	waits := o.follow || o.expect || o.idle > 0 || o.stopMessage != nil
	o.endless = waits && !f.IsSet("to") && !f.IsSet("until") && o.rangesFile == ""
	for _, step := range []func() error{
		func() error { return checkCombinations(f) },
		func() error { return o.parseSelection(f) },
		func() error { return o.parseBounds(f, now) },
		func() error { return o.parseLimits(f) },
	} {
		if err := step(); err != nil {
			return nil, stream.Usage.Wrap(err)
		}
	}
	return o, nil
}

// conflicts lists, for a flag, those that it cannot go with, and why.
var conflicts = []struct{ flag, others, reason string }{
	{"topic", "pattern", "choose topics one way"},
	{"from", "since", "a read has one start"},
	{"to", "until", "a read has one end"},
	{"follow", "to until", "following has no end"},
	{"max-records", "expect", "--expect stops after its N records too"},
	{"ranges", "topic pattern partition from to follow group lateness", "the ranges say what to read"},
	{"plan", "follow expect max-records stop-message idle-timeout marks checkpoint out-file", "a plan only lists ranges"},
	{"exact-time", "checkpoint group", "records outside the window would count as done"},
}

// needs lists, for a flag, those of which it needs one.
var needs = [][2]string{
	{"lateness", "exact-time"}, {"lateness", "until"}, {"exact-time", "since until"},
	{"timeout", "expect"}, {"split", "plan"}, {"move-group", "group"},
}

func checkCombinations(f *cli.Context) error {
	given := func(name string) bool { return f.IsSet(name) && f.Value(name) != false }
	for _, c := range conflicts {
		for other := range strings.FieldsSeq(c.others) {
			if given(c.flag) && given(other) {
				return fmt.Errorf("--%s cannot go with --%s: %s", c.flag, other, c.reason)
			}
		}
	}
	for _, n := range needs {
		if others := strings.Fields(n[1]); given(n[0]) && !slices.ContainsFunc(others, given) {
			return fmt.Errorf("--%s needs --%s", n[0], strings.Join(others, " or --"))
		}
	}
	// An unset shell variable must not turn a bounded or checkpointed read into another one.
	for _, name := range []string{"pattern", "since", "until", "timezone", "group", "ranges", "shard", "checkpoint", "out-file"} {
		if given(name) && f.String(name) == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	for _, name := range []string{"partition", "from", "to"} {
		if given(name) && len(app.SplitList(f.StringSlice(name))) == 0 {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	switch {
	case given("ranges") && (given("since") || given("until")) && !given("exact-time"):
		return errors.New("with --ranges, --since and --until can only filter, which takes --exact-time")
	case given("group") && given("follow") && (given("partition") || given("shard")):
		return errors.New("with --group and --follow the group shares out the partitions, so --partition and --shard cannot")
	case given("marks") && given("checkpoint") && given("out-file"):
		return errors.New("with --checkpoint and --out-file there is no sink to read --marks")
	}
	return nil
}

func (o *options) parseSelection(f *cli.Context) (err error) {
	slices.Sort(o.topics)
	o.topics = slices.Compact(o.topics)
	o.identity.Topics = strings.Join(o.topics, ",")
	if pattern := f.String("pattern"); pattern != "" {
		if _, err = regexp.Compile(pattern); err != nil {
			return fmt.Errorf("--pattern: %w", err)
		}
		if o.pattern, err = regexp.Compile("^(?:" + pattern + ")$"); err != nil {
			return fmt.Errorf("--pattern: %w", err)
		}
		o.identity.Topics = "--pattern " + pattern
	}
	if o.identity.Topics == "" && o.rangesFile == "" && !f.Bool("check") {
		return errors.New("say what to read, with -t TOPIC, --pattern or --ranges")
	}
	items := app.SplitList(f.StringSlice("partition"))
	o.identity.Partitions = strings.Join(items, ",")
	for _, item := range items {
		first, last, span := strings.Cut(item, "-")
		if !span {
			last = first
		}
		low, lowErr := strconv.ParseUint(first, 10, 20)
		high, highErr := strconv.ParseUint(last, 10, 20)
		if lowErr != nil || highErr != nil || low > high {
			return fmt.Errorf("--partition: %q is not a partition number or a span such as 4-7", item)
		}
		for id := low; id <= high; id++ {
			o.partitions = append(o.partitions, int32(id))
		}
	}
	if f.IsSet("shard") {
		if o.shard, err = ranges.ParseShard(f.String("shard")); err != nil {
			return fmt.Errorf("--shard: %w", err)
		}
		o.identity.Shard = o.shard.String()
	}
	return nil
}

func (o *options) parseBounds(f *cli.Context, now time.Time) (err error) {
	from := app.SplitList(f.StringSlice("from"))
	if o.from, err = ranges.ParsePositions(from); err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	if o.to, err = ranges.ParsePositions(app.SplitList(f.StringSlice("to"))); err != nil {
		return fmt.Errorf("--to: %w", err)
	}
	if len(from) > 0 {
		o.identity.Start = "--from " + strings.Join(from, ",")
	}
	if err := o.parseWindow(f, now); err != nil {
		return err
	}
	if o.group != "" && o.movesGroup() && !o.plan && !f.Bool("move-group") {
		return fmt.Errorf("an explicit start would replace the offsets of group %s; add --move-group if that is meant", o.group)
	}
	return nil
}

// movesGroup reports whether some start is another than the group's own.
func (o *options) movesGroup() bool {
	for _, p := range o.from {
		if p.Kind != ranges.Committed {
			return true
		}
	}
	return false
}

func (o *options) parseWindow(f *cli.Context, now time.Time) (err error) {
	zone := time.Local
	if f.IsSet("timezone") {
		if zone, err = app.ParseZone(f.String("timezone")); err != nil {
			return fmt.Errorf("--timezone: %w", err)
		}
	}
	o.since, o.until = -unlimited, unlimited
	if f.IsSet("since") {
		if o.since, err = ranges.ParseTime(f.String("since"), zone, now); err != nil {
			return fmt.Errorf("--since: %w", err)
		}
		o.from = ranges.All(ranges.Position{Kind: ranges.Time, N: o.since})
		o.identity.Start = "--since " + f.String("since")
		if f.IsSet("timezone") {
			o.identity.Start += " --timezone " + f.String("timezone")
		}
	}
	if !f.IsSet("until") {
		return nil
	}
	if o.until, err = ranges.ParseTime(f.String("until"), zone, now); err != nil {
		return fmt.Errorf("--until: %w", err)
	}
	if o.until < o.since {
		return fmt.Errorf("--until %s is before --since %s", f.String("until"), f.String("since"))
	}
	if !o.exactTime || f.IsSet("lateness") {
		o.to = ranges.All(ranges.Position{Kind: ranges.Time, N: o.until + f.Duration("lateness").Milliseconds()})
	}
	return nil
}

func (o *options) parseLimits(f *cli.Context) error {
	for _, name := range []string{"max-records", "expect", "split", "wave-records"} {
		if f.Int64(name) < 0 {
			return fmt.Errorf("--%s cannot be negative", name)
		}
	}
	if !(o.rate >= 0 && o.partitionRate >= 0) {
		return errors.New("a rate cannot be negative")
	}
	if f.IsSet("byte-rate") {
		n, err := app.ParseSize(f.String("byte-rate"))
		if err != nil {
			return fmt.Errorf("--byte-rate: %w", err)
		}
		o.byteRate = float64(n)
	}
	if !slices.Contains([]string{"", resetBeginning, resetEnd, resetFail}, o.reset) {
		return fmt.Errorf("--reset is beginning, end or fail, not %q", o.reset)
	}
	return nil
}

// inherit takes what the connection's properties say and the flags did not.
func (o *options) inherit(s *config.Settings) error {
	o.reset, o.offsetGroup = cmp.Or(o.reset, s.Reset), cmp.Or(o.group, s.GroupID)
	o.uncommitted, o.connectTimeout = s.ReadUncommitted, s.ConnectTimeout
	o.fetchesFixed = s.Tuning(config.Consumer)["fetch.max.bytes"] > 0
	if o.offsetGroup == "" && (o.from.Has(ranges.Committed) || o.to.Has(ranges.Committed)) {
		return stream.Usage.Errorf("\"committed\" needs a group: --group to commit to it too, or -X group.id=NAME to only read its offsets")
	}
	return nil
}
