package mcfake

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strings"
	"sync"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// The tunnel's names for compression. Its deflate is the zlib format.
const (
	encodingZlib   = "deflate"
	encodingSnappy = "x-snappy-framed"
	encodingLZ4    = "x-lz4-frame"
	encodingZstd   = "zstd"
)

var streamBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// withStream calls use with the block's bytes uncompressed, which it must not keep.
func (b *block) withStream(limit int, use func([]byte) error) error {
	var r io.Reader
	var err error
	switch src := bytes.NewReader(b.data); b.encoding {
	case "":
		return use(b.data)
	case encodingZlib:
		r, err = zlib.NewReader(src)
	case encodingSnappy:
		r = snappy.NewReader(src)
	case encodingLZ4:
		r = lz4.NewReader(src)
	case encodingZstd:
		var z *zstd.Decoder
		if z, err = zstd.NewReader(src, zstd.WithDecoderConcurrency(1)); err == nil {
			defer z.Close()
		}
		r = z
	default:
		return invalid("InvalidArgument", "unknown Content-Encoding %q", b.encoding)
	}
	buf := streamBuffers.Get().(*bytes.Buffer)
	defer streamBuffers.Put(buf)
	buf.Reset()
	if err == nil {
		_, err = buf.ReadFrom(io.LimitReader(r, int64(limit)+1))
	}
	if err != nil {
		return invalid("CorruptedDataStream", "the body is not valid %s: %v", b.encoding, err)
	}
	if buf.Len() > limit {
		return tooLarge(int64(limit))
	}
	return use(buf.Bytes())
}

// eachRow calls use with the encoded cells of each row of a stored block. A null cell is nil.
func (b *block) eachRow(use func(cells [][]byte) error) error {
	return b.withStream(math.MaxInt-1, func(stream []byte) error {
		c, cells := cursor{data: stream}, make([][]byte, len(b.columns))
		for range b.rows {
			clear(cells)
			for tag := c.uvarint(); tag != tagEndRecord; tag = c.uvarint() {
				cells[tag>>3-1] = c.skip(b.columns[tag>>3-1].typ)
			}
			c.uvarint()
			if err := use(cells); err != nil {
				return err
			}
		}
		return nil
	})
}

// compress uses the first accepted encoding that the tunnel has, or none.
func compress(accepted string, stream []byte) (encoding string, body []byte, err error) {
	var buf bytes.Buffer
	for name := range strings.SplitSeq(accepted, ",") {
		var w io.WriteCloser
		switch name = strings.TrimSpace(name); name {
		case encodingZlib:
			w = zlib.NewWriter(&buf)
		case encodingSnappy:
			w = snappy.NewBufferedWriter(&buf)
		case encodingLZ4:
			w = lz4.NewWriter(&buf)
		case encodingZstd:
			if w, err = zstd.NewWriter(&buf); err != nil {
				return "", nil, err
			}
		default:
			continue
		}
		_, err = w.Write(stream)
		err = errors.Join(err, w.Close())
		return name, buf.Bytes(), err
	}
	return "", stream, nil
}
