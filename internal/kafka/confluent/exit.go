//go:build cgo

package confluent

// #include <stdint.h>
// int OPENSSL_init_crypto(uint64_t options, const void *settings);
import "C"

// keepOpenSSLAtExit must come before the first client. A program exits while librdkafka's threads
// still run. Where that goes through the C library, as on macOS and under the race detector,
// OpenSSL would free its locks beneath them, and a finished run would end in a segmentation fault.
func keepOpenSSLAtExit() {
	const noAtExit = 0x80000
	C.OPENSSL_init_crypto(noAtExit, nil)
}
