package job

import (
	"encoding/json"

	"kpipe/internal/app"
	"kpipe/internal/stream"
)

func tally(env *app.Env) error {
	files := env.Flags.StringSlice("stats")
	if len(files) == 0 {
		return stream.Usage.Errorf("tally needs --stats FILE")
	}
	var sum uint64
	for _, file := range files {
		text, err := env.Files.ReadConfig(file)
		if err != nil {
			return err
		}
		var stats struct{ Dirty *uint64 }
		if json.Unmarshal(text, &stats) != nil || stats.Dirty == nil {
			return stream.Usage.Errorf("%s is not a summary that --stats wrote", file)
		}
		sum += *stats.Dirty
	}
	if limit := env.Flags.Uint64("max-errors"); sum > limit {
		return stream.TooDirty.Errorf("the stages skipped %d dirty records in all, and the limit is %d; the other rows are written", sum, limit)
	}
	return nil
}
