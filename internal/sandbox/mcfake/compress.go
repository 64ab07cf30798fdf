package mcfake

import (
	"bytes"
	"errors"
	"io"
	"strings"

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

// open returns the block's stream, uncompressed.
func (b *block) open() (io.ReadCloser, error) {
	switch src := bytes.NewReader(b.data); b.encoding {
	case "":
		return io.NopCloser(src), nil
	case encodingZlib:
		r, err := zlib.NewReader(src)
		return r, b.corrupted(err)
	case encodingSnappy:
		return io.NopCloser(snappy.NewReader(src)), nil
	case encodingLZ4:
		return io.NopCloser(lz4.NewReader(src)), nil
	case encodingZstd:
		r, err := zstd.NewReader(src, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return r.IOReadCloser(), nil
	}
	return nil, invalid("InvalidArgument", "unknown Content-Encoding %q", b.encoding)
}

func (b *block) corrupted(err error) error {
	if err == nil {
		return nil
	}
	return invalid("CorruptedDataStream", "the body is not valid %s: %v", b.encoding, err)
}

// compress uses the first accepted encoding that the tunnel has, or none.
func compress(accepted string, stream []byte) (encoding string, body []byte, err error) {
	var buf bytes.Buffer
	for name := range strings.SplitSeq(accepted, ",") {
		var w io.WriteCloser
		name = strings.TrimSpace(name)
		switch name {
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
