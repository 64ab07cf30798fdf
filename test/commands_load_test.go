package test

import (
	"fmt"
	"os"
	"strconv"
)

func init() {
	register("descriptor-set PROTO FILE", func(s *script, args []string) {
		s.Check(os.WriteFile(s.MkAbs(args[1]), s.descriptorSet(args[0]), 0o666))
	})
	// load-rows writes N lines, each FORMAT with its number from 0.
	register("load-rows FILE N FORMAT", func(s *script, args []string) {
		n, err := strconv.Atoi(args[1])
		s.Check(err)
		var text []byte
		for i := range n {
			text = fmt.Appendf(text, args[2]+"\n", i)
		}
		s.Check(os.WriteFile(s.MkAbs(args[0]), text, 0o666))
	})
}
