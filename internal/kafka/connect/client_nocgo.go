//go:build !cgo

package connect

import "kpipe/internal/kafka/franz"

// DefaultClient is the client that is used unless another is asked for or needed.
const DefaultClient = goClient

var newDefaultDriver = franz.NewDriver
