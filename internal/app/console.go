package app

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

// A console is stderr, shared by messages, the log and the progress bar.
type console struct {
	name      string
	to        io.Writer
	terminal  bool
	summarize bool

	mu  sync.Mutex
	bar *progressbar.ProgressBar
}

func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.terminal {
		// The bar on this line may be another stage's.
		_, _ = io.WriteString(c.to, "\r\x1b[K")
	}
	return c.to.Write(p)
}

func (c *console) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(c, "%s: %s\n", c.name, fmt.Sprintf(format, args...)) // a failure of stderr cannot be reported
}

// Progress draws a bar on a terminal, from what sample returns several times a second: how much of
// total is done, and a few words. With a total of -1 there is only a count and a rate. Nothing is
// drawn while rows go to the terminal too.
func (e *Env) Progress(total int64, unit string, sample func() (done int64, words string)) (shown bool) {
	c := e.console
	if !c.terminal || total == 0 || e.Stdout.used && IsTerminal(e.Host.Stdout) {
		return false
	}
	showRate := progressbar.OptionShowIts()
	if unit == "bytes" {
		showRate = progressbar.OptionShowTotalBytes(false)
	}
	bar := progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(c.to), progressbar.OptionUseANSICodes(true), progressbar.OptionSetWidth(15),
		progressbar.OptionShowBytes(unit == "bytes"), progressbar.OptionSetItsString(unit), showRate,
		progressbar.OptionSetPredictTime(total > 0), progressbar.OptionSetSpinnerChangeInterval(0))
	c.bar = bar
	go func() {
		for range time.Tick(200 * time.Millisecond) {
			done, words := sample()
			c.mu.Lock()
			if c.bar != nil {
				bar.Describe(c.name + words)
				_ = bar.Set64(done)
			}
			c.mu.Unlock()
		}
	}()
	return true
}

func (c *console) endProgress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bar = nil
}
