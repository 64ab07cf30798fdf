package maxcompute

import (
	"bytes"
	"fmt"
	"io"
	"iter"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"kpipe/internal/value"
)

// Compression is how a block travels. Its value is the Content-Encoding.
type Compression string

// The compressions that this client writes.
const (
	Uncompressed Compression = ""
	Snappy       Compression = "x-snappy-framed"
	Zstd         Compression = "zstd"
	Deflate      Compression = "deflate"
)

// ParseCompression reads a compression's everyday name.
func ParseCompression(name string) (Compression, error) {
	switch name {
	case "none":
		return Uncompressed, nil
	case "snappy":
		return Snappy, nil
	case "zstd":
		return Zstd, nil
	case "deflate":
		return Deflate, nil
	}
	return "", fmt.Errorf("%q is not snappy, zstd, deflate or none", name)
}

const snappyHeader = "\xff\x06\x00\x00sNaPpY"

// Packer compresses records for keeping until they are uploaded. It makes
// Snappy frames, which stand alone: a Snappy upload sends them as they are.
type Packer struct {
	frames bytes.Buffer
	writer *s2.Writer
}

// Pack returns whole records, compressed. The result is valid until the next call.
func (p *Packer) Pack(records []byte) ([]byte, error) {
	if p.writer == nil {
		p.writer = s2.NewWriter(nil, s2.WriterSnappyCompat(), s2.WriterConcurrency(1))
	}
	p.frames.Reset()
	p.writer.Reset(&p.frames)
	if err := p.writer.EncodeBuffer(records); err != nil {
		return nil, err
	}
	err := p.writer.Close()
	return bytes.TrimPrefix(p.frames.Bytes(), []byte(snappyHeader)), err
}

// Chunk is a part of a block.
type Chunk struct {
	Packed  []byte // from a Packer
	Columns *Table // what the records were encoded for
}

// Block is the rows that one request uploads.
type Block struct {
	Trailer Trailer
	Chunks  iter.Seq2[Chunk, error] // read anew for each attempt
}

// write sends b as one stream of records for the given columns.
func (b Block) write(w io.Writer, columns []value.Field, compression Compression) error {
	out, err := newBlockWriter(w, compression)
	if err != nil {
		return err
	}
	var (
		unpacker = s2.NewReader(nil, s2.ReaderIgnoreStreamIdentifier(), s2.ReaderMaxBlockSize(64<<10))
		records  bytes.Buffer
		widened  []byte
		current  *Table // the last Columns seen to equal columns
	)
	for chunk, err := range b.Chunks {
		if err != nil {
			return err
		}
		if chunk.Columns != current {
			if !Extends(columns, chunk.Columns.Columns) {
				return fmt.Errorf("%w: the table has columns that its schema lacks", ErrStale)
			}
			if Extends(chunk.Columns.Columns, columns) {
				current = chunk.Columns
			}
		}
		if chunk.Columns == current && compression == Snappy {
			if _, err := w.Write(chunk.Packed); err != nil {
				return err
			}
			continue
		}
		records.Reset()
		unpacker.Reset(bytes.NewReader(chunk.Packed))
		if _, err := records.ReadFrom(unpacker); err != nil {
			return fmt.Errorf("reading back buffered rows: %w", err)
		}
		data := records.Bytes()
		if chunk.Columns != current {
			widened = widen(widened[:0], data, chunk.Columns.Columns, columns)
			data = widened
		}
		if _, err := out.Write(data); err != nil {
			return err
		}
	}
	if _, err := out.Write(b.Trailer.Bytes()); err != nil {
		return err
	}
	return out.Close()
}

func newBlockWriter(w io.Writer, compression Compression) (io.WriteCloser, error) {
	switch compression {
	case Zstd:
		return zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	case Deflate: // the service means zlib by it
		return zlib.NewWriterLevel(w, zlib.BestSpeed)
	case Snappy:
		_, err := io.WriteString(w, snappyHeader)
		return &frameWriter{w: w}, err
	}
	return plainWriter{w}, nil
}

// frameWriter buffers nothing, so packed chunks can be written between its writes.
type frameWriter struct {
	w      io.Writer
	packer Packer
}

func (f *frameWriter) Write(records []byte) (int, error) {
	packed, err := f.packer.Pack(records)
	if err == nil {
		_, err = f.w.Write(packed)
	}
	return len(records), err
}

func (*frameWriter) Close() error { return nil }

type plainWriter struct{ io.Writer }

func (plainWriter) Close() error { return nil }
