//go:build cgo

package connect

import "kpipe/internal/kafka/confluent"

const defaultClient = librdkafkaClient

var newDefaultDriver = confluent.NewDriver
