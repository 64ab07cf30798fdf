package test

import (
	"errors"
	"maps"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A kafkaFault is one that kafka-clear has yet to remove.
type kafkaFault struct {
	*kfake.FaultHandle
	times int
}

func init() {
	register("kafka-fault REQUEST CODE [OPTION=VALUE...]", kafkaFaultCommand)
	register("kafka-clear", func(s *script, _ []string) {
		for _, fault := range s.kafkaFaults {
			fault.Remove()
		}
		s.kafkaFaults = nil
	})
	register("kafka-await-faults", func(s *script, _ []string) {
		for i, fault := range s.kafkaFaults {
			if !eventually(func() bool { return fault.Hits() >= fault.times }) {
				s.Fatalf("fault %d has refused %d requests of %d", i+1, fault.Hits(), fault.times)
			}
		}
	})
	register("kafka-stop", func(s *script, _ []string) { s.broker().Stop() })
	register("kafka-resume", func(s *script, _ []string) { s.broker().Resume() })
	register("kafka-await-records TOPIC N", func(s *script, args []string) {
		admin := s.admin()
		var total int64
		if !eventually(func() bool {
			ends, _ := admin.ListEndOffsets(s.t.Context(), args[0]) // the topic may be yet to come
			total = 0
			ends.Each(func(end kadm.ListedOffset) { total += end.Offset })
			return total >= int64(s.number(args[1]))
		}) {
			s.Fatalf("the logs of %s hold %d offsets", args[0], total)
		}
	})
	register("kafka-await-stable TOPIC", func(s *script, args []string) {
		admin := s.admin()
		if !eventually(func() bool {
			stable, stableErr := admin.ListCommittedOffsets(s.t.Context(), args[0])
			ends, err := admin.ListEndOffsets(s.t.Context(), args[0])
			return errors.Join(stableErr, err, stable.Error(), ends.Error()) == nil &&
				maps.EqualFunc(stable[args[0]], ends[args[0]], func(a, b kadm.ListedOffset) bool { return a.Offset == b.Offset })
		}) {
			s.Fatalf("%s still has an open transaction", args[0])
		}
	})
}

func kafkaFaultCommand(s *script, args []string) {
	var fault kfake.Fault
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if key.Name() == args[0] {
			fault.Keys = []kmsg.Key{key}
		}
	}
	for code := range int16(200) {
		if err := kerr.TypedErrorForCode(code); err != nil && err.Message == args[1] {
			fault.Err = err
		}
	}
	if fault.Keys == nil || fault.Err == nil {
		s.Fatalf("unknown request %s or error %s", args[0], args[1])
	}
	for _, option := range args[2:] {
		switch name, value, _ := strings.Cut(option, "="); {
		case option == "times=all":
			fault.Count = -1
		case name == "times":
			fault.Count = s.number(value)
		case name == "after":
			spared := int64(s.number(value))
			var seen atomic.Int64
			fault.When = func(kmsg.Request) bool { return seen.Add(1) > spared }
		default:
			s.Fatalf("unknown option %s", option)
		}
	}
	s.kafkaFaults = append(s.kafkaFaults, kafkaFault{s.cluster().Fault(fault), max(fault.Count, 1)})
}
