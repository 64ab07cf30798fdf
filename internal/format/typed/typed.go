// Package typed holds what the codecs of formats with schemas share: reading JSON by a schema's
// fields, limits, and errors that name a field.
package typed

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"kpipe/internal/stream"
)

// MaxDepth bounds nesting, so that a value still fits in a row.
const MaxDepth = 200

// Faults that both codecs meet.
var (
	ErrDeep    = fmt.Errorf("nested more than %d deep", MaxDepth)
	ErrShort   = errors.New("the message ends too soon")
	ErrLarge   = errors.New("the message expands to too much JSON")
	ErrUTF8    = errors.New("a string is not UTF-8")
	ErrMissing = errors.New("it is missing, and the schema requires it")
)

// OutputLimit is how much JSON a message of this size may become. Defaults and items of no bytes
// would otherwise let a few bytes claim any amount.
func OutputLimit(size int) int { return min(1<<20+1024*size, stream.MaxLine) }

type pathError struct {
	steps []string // innermost first
	cause error
}

func (e *pathError) Unwrap() error { return e.cause }

func (e *pathError) Error() string {
	steps := slices.Clone(e.steps)
	slices.Reverse(steps)
	if len(steps) > 10 {
		steps = slices.Concat(steps[:5], []string{"…"}, steps[len(steps)-4:])
	}
	return fmt.Sprintf("field %.200q: %v", strings.Join(steps, "."), e.cause)
}

// In says that err lies inside the named field.
func In(name string, err error) error {
	if inner, ok := errors.AsType[*pathError](err); ok {
		inner.steps = append(inner.steps, name)
		return inner
	}
	return &pathError{[]string{name}, err}
}

// At says that err lies inside an array's element.
func At(index int, err error) error { return In(strconv.Itoa(index), err) }

// Misfit says that a JSON value cannot have a type.
func Misfit(value []byte, typeName string, cause error) error {
	if len(value) > 40 {
		value = append(bytes.ToValidUTF8(value[:40], nil), "…"...)
	}
	if cause == nil {
		return fmt.Errorf("%s is not of type %s", value, typeName)
	}
	return fmt.Errorf("%s does not fit type %s: %w", value, typeName, cause)
}

// CloseObject ends the object at dst[start:]. One that would pass for bytes becomes a string of its text.
func CloseObject(dst []byte, start int) []byte {
	dst = append(dst, '}')
	if len(dst)-start > 2 && dst[start+2] == '_' && stream.IsBase64(dst[start:]) {
		return stream.AppendString(dst[:start], slices.Clone(dst[start:]))
	}
	return dst
}
