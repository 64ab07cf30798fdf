//go:build cgo

package connect

import "kpipe/internal/kafka/confluent"

// DefaultClient is the client that is used unless another is asked for or needed.
const DefaultClient = librdkafkaClient

var newDefaultDriver = confluent.NewDriver
