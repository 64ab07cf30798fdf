package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// batchBytes is small enough for a batch and its output to stay in a core's cache.
const batchBytes = 256 << 10

// chunkBytes has room for a batch that grows when it is decoded. Pages that are not used cost nothing.
const chunkBytes = 2 * batchBytes

// A Reader cuts its input into batches of whole lines. It never waits to fill a batch, which is
// what makes every stage flush when its input goes idle.
type Reader struct {
	Input io.Reader
	// Values says that each line is a message's value, rather than a row or a mark.
	Values bool
	// Interrupted, if set, reports whether a signal may have cut the input in mid-line.
	Interrupted func() bool

	decoder transform.Transformer
	raw     []byte // read but not yet decoded
	rest    []byte // decoded but not yet handed out
	lines   int64
	marked  bool
	eof     bool
}

// A chunk is whole lines, and the mark that came after them, if one did.
type chunk struct {
	data      []byte
	firstLine int64
	mark      *Mark
	markLine  []byte
}

// next fills c, reusing its memory. It returns io.EOF after the last line.
func (r *Reader) next(c *chunk) error {
	if r.decoder == nil {
		r.decoder, r.raw = unicode.BOMOverride(transform.Nop), make([]byte, 0, batchBytes)
	}
	if cap(c.data) != chunkBytes { // it is new, or a long line made it grow
		c.data = make([]byte, 0, chunkBytes)
	}
	data, err := r.fill(append(c.data[:0], r.rest...))
	if err != nil {
		return err
	}
	end := bytes.LastIndexByte(data, '\n') + 1
	unterminated := end == 0
	if unterminated {
		end = len(data)
	}
	*c = chunk{data: data[:end], firstLine: r.lines + 1}
	if start := r.findMark(c.data); start >= 0 {
		line, _, terminated := bytes.Cut(data[start:], []byte("\n"))
		end = start + len(line)
		if terminated {
			end++
		}
		c.data, c.markLine = data[:start], bytes.TrimSpace(line)
		if c.mark, err = parseMark(c.markLine); err != nil {
			number := c.firstLine + int64(bytes.Count(c.data, []byte("\n")))
			return Incomplete.Errorf("line %d is a cut or damaged mark: %w", number, err)
		}
		r.marked = true
	} else if unterminated && len(bytes.TrimSpace(data)) > 0 && (r.marked || r.Interrupted != nil && r.Interrupted()) {
		return Incomplete.Errorf("the stream was cut in the middle of line %d", c.firstLine)
	}
	r.lines += int64(bytes.Count(data[:end], []byte("\n")))
	r.rest = append(r.rest[:0], data[end:]...)
	return nil
}

// fill reads until data holds a whole line or the input has ended.
func (r *Reader) fill(data []byte) ([]byte, error) {
	for searched := 0; ; {
		i := bytes.IndexByte(data[searched:], '\n')
		if i < 0 && len(data) > MaxLine || searched+i > MaxLine {
			return nil, fmt.Errorf("line %d is longer than the limit of %d MiB", r.lines+1, MaxLine>>20)
		}
		if i >= 0 || r.eof && len(data) > 0 {
			return data, nil
		}
		if r.eof {
			return nil, io.EOF
		}
		searched = len(data)
		var err error
		if data, err = r.read(data); err != nil {
			return nil, fmt.Errorf("reading the input: %w", err)
		}
	}
}

// read appends the text of one read. A transform.Reader would hand it over 4 KiB at a time.
func (r *Reader) read(data []byte) ([]byte, error) {
	n, err := r.Input.Read(r.raw[len(r.raw):cap(r.raw)])
	r.eof = errors.Is(err, io.EOF)
	if err != nil && !r.eof {
		return nil, err
	}
	raw := r.raw[:len(r.raw)+n]
	if room := len(raw)*3/2 + utf8.UTFMax; cap(data)-len(data) < room {
		data = slices.Grow(data, max(room, min(len(data), MaxLine-len(data))))
	}
	// The decoder holds the first bytes back until it has three, and a line of one letter must not wait.
	whole := r.eof || len(raw) == 2 && raw[0] < utf8.RuneSelf && raw[1] == '\n'
	// With that much room it can only stop at half a character, which waits for the next read.
	written, used, _ := r.decoder.Transform(data[len(data):cap(data)], raw, whole)
	r.raw = append(r.raw[:0], raw[used:]...)
	return data[:len(data)+written], nil
}

// findMark returns where the first mark in some lines starts, or -1.
func (r *Reader) findMark(data []byte) int {
	for start := 0; !r.Values; {
		if bytes.HasPrefix(data[start:], []byte(markPrefix)) {
			return start
		}
		i := bytes.IndexByte(data[start:], '\n')
		if i < 0 {
			break
		}
		start += i + 1
	}
	return -1
}
