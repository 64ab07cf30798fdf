package cdc

import (
	"bytes"
	"cmp"
	"errors"

	"kpipe/internal/format"
	"kpipe/internal/stream"
)

// ErrPartialKeyChange is why a sink refuses both halves of an update that has unchanged columns.
var ErrPartialKeyChange = errors.New("the update leaves columns unchanged without their values, and its -U is not followed by " +
	"a +U of the same key, so those values would be lost")

// A KeyGuard follows a sink's rows in their order. An update with unchanged columns can only be applied
// where the row already is, so the guard rejects one that changes the key, or lacks its second half.
type KeyGuard struct {
	Reject func(stream.Dirty) error

	held     *stream.Dirty // a -U with unchanged columns
	key      []byte
	rejected string // the place of the last reject, since one message can give both halves
}

// Next takes the next row, with a key that includes its table, and the row as a dirty record if it has
// unchanged columns. It says whether the -U before this row was rejected, and whether this row was.
func (g *KeyGuard) Next(op string, key []byte, partial *stream.Dirty) (previous, this bool, err error) {
	if g.held != nil && (op != format.OpUpdateAfter || !bytes.Equal(key, g.key)) {
		previous, this = true, op == format.OpUpdateAfter && partial != nil
		err = g.Finish()
	}
	if this && partial.Place != g.rejected {
		err = cmp.Or(err, g.Reject(*partial))
	}
	g.held = nil
	if op == format.OpUpdateBefore && partial != nil {
		g.held, g.key = partial, append(g.key[:0], key...)
	}
	return previous, this, err
}

// Finish rejects a -U that still waits for its +U.
func (g *KeyGuard) Finish() error {
	held := g.held
	g.held = nil
	if held == nil || held.Place == g.rejected {
		return nil
	}
	g.rejected = held.Place
	return g.Reject(*held)
}
