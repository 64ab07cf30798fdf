//go:build !cgo

package connect

import "kpipe/internal/kafka/franz"

const defaultClient = goClient

var newDefaultDriver = franz.NewDriver
