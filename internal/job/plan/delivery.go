package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

func (j *Job) finishRead() {
	r := &j.reading
	if r.Commit && j.leftOff && j.Checkpoint == "" {
		r.Commit = false
		j.Sheet.Notef("with --source-only nothing is committed to group %s, so the job itself will still get these records", r.Group)
	}
	if r.Commit && r.Follow && !r.Member && j.Checkpoint != "" {
		// To commit while following is to be a member, which starts at the group's offsets and not at the checkpoint's.
		r.Commit = false
		j.Sheet.Notef("--checkpoint alone keeps this stream's place; nothing is committed to group %s", r.Group)
	}
	explicit := slices.ContainsFunc(r.From, func(entry string) bool { return !fromGroup(entry) })
	if explicit || !r.Commit {
		j.reader.Option("--from", strings.Join(r.From, ","))
	}
	if r.Commit {
		j.reader.Flag("--group", r.Group).Switch("--move-group", explicit)
	} else if slices.ContainsFunc(r.From, fromGroup) {
		j.reader.Flag("-X", "group.id="+r.Group)
	}
	j.reader.Switch("--follow", r.Follow)
	if j.MaxRecords > 0 {
		j.reader.Flag("--max-records", strconv.FormatInt(j.MaxRecords, 10))
	}
}

func fromGroup(entry string) bool {
	return entry == "committed" || strings.HasSuffix(entry, "=committed")
}

func (j *Job) finishDelivery() {
	resumes := j.reading.Commit && slices.ContainsFunc(j.reading.From, fromGroup)
	if resumes && j.sink.stage == nil && j.Checkpoint == "" {
		j.Sheet.Notef("group %s is committed as rows leave the reader, so a rerun skips those that a failed job did not print", j.reading.Group)
	}
	switch {
	case j.Checkpoint != "" && j.sink.cannot != "":
		j.Sheet.Refusef("this job's sink cannot keep a --checkpoint: %s", j.sink.cannot)
	case j.Checkpoint != "":
		j.reader.Flag("--checkpoint", j.Checkpoint)
		if j.sink.stage != nil { // else the user's own sink follows
			j.sink.stage.Flag("--checkpoint", j.Checkpoint).Option("--resolve", j.Resolve)
		}
	case resumes && j.sink.stage != nil:
		// The reader commits to its group only what a checkpoint shows as stored.
		keeper := j.sink.stage
		if j.sink.cannot != "" {
			keeper.Flag("--pass-marks")
			keeper = j.AddCommand("confirm")
		}
		j.reader.Scratch("--checkpoint", "checkpoint")
		keeper.Scratch("--checkpoint", "checkpoint")
	case j.sink.marks:
		j.reader.Flag("--marks")
	default:
		return
	}
	if interval := cmp.Or(j.CommitInterval, j.WaveInterval); interval > 0 {
		j.reader.Flag("--wave-interval", interval.String())
	}
}

// Marked reports whether the stream will have waves.
func (j *Job) Marked() bool { return j.reader != nil && (j.sink.marks || j.Checkpoint != "") }
