package mcfake

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"
)

// The tags that structure a stream.
const (
	tagEndRecord = 33553408 << 3
	tagCount     = 33554430 << 3
	tagChecksum  = 33554431 << 3
)

func castagnoli() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) }

// cursor reads the primitives of the record format. After its first error it
// stands at the end and reads zeros.
type cursor struct {
	data []byte
	pos  int
	err  error
}

func (c *cursor) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
	c.pos = len(c.data)
}

func (c *cursor) uvarint() uint64 {
	if c.pos < len(c.data) && c.data[c.pos] < 0x80 {
		c.pos++
		return uint64(c.data[c.pos-1])
	}
	v, n := binary.Uvarint(c.data[c.pos:])
	if n <= 0 {
		c.fail("the stream ends early or holds an overlong number")
		return 0
	}
	c.pos += n
	return v
}

func (c *cursor) zigzag() int64 {
	v := c.uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.data)-c.pos) {
		c.fail("the stream ends early")
		return make([]byte, min(n, 8))
	}
	c.pos += int(n)
	return c.data[c.pos-int(n) : c.pos]
}

func (c *cursor) bytes() []byte { return c.take(c.uvarint()) }

func (c *cursor) boolean() bool {
	b := c.take(1)[0]
	if b > 1 {
		c.fail("a boolean or null flag is %#02x", b)
	}
	return b == 1
}

// null reads the flag in front of an item.
func (c *cursor) null() bool { return c.boolean() }

// time reads a value of one of the four date and time types.
func (c *cursor) time(kind typeKind) time.Time {
	switch n := c.zigzag(); kind {
	case kindDate:
		return time.Unix(n*secondsPerDay, 0).UTC()
	case kindDatetime:
		return time.UnixMilli(n).UTC()
	default:
		return time.Unix(n, c.zigzag()).UTC()
	}
}

// skip moves past a value that has been checked, and returns its bytes.
func (c *cursor) skip(t *dataType) []byte {
	start := c.pos
	switch t.kind {
	case kindFloat:
		c.take(4)
	case kindDouble:
		c.take(8)
	case kindDecimal, kindString, kindVarchar, kindChar, kindBinary, kindJSON:
		c.bytes()
	case kindTimestamp, kindTimestampNTZ:
		c.uvarint()
		c.uvarint()
	case kindMap:
		c.skipItems(t.key)
		c.skipItems(t.elem)
	case kindArray:
		c.skipItems(t.elem)
	case kindStruct:
		for _, f := range t.fields {
			if !c.null() {
				c.skip(f.typ)
			}
		}
	default:
		c.uvarint()
	}
	return c.data[start:c.pos]
}

func (c *cursor) skipItems(t *dataType) {
	for range c.uvarint() {
		if !c.null() {
			c.skip(t)
		}
	}
}
