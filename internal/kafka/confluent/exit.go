//go:build cgo

package confluent

/*
#cgo dynamic CFLAGS: -DKP_DYNAMIC -D_GNU_SOURCE
#cgo dynamic,linux LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>

typedef int init_function(uint64_t options, const void *settings);
init_function OPENSSL_init_crypto;

static void init_openssl(uint64_t options) {
#ifdef KP_DYNAMIC // a system's librdkafka loads its own OpenSSL, or has none
	init_function *init = (init_function *)dlsym(RTLD_DEFAULT, "OPENSSL_init_crypto");
#else
	init_function *init = OPENSSL_init_crypto;
#endif
	if (init)
		init(options, 0);
}
*/
import "C"

// keepOpenSSLAtExit must come before the first client. A program exits while librdkafka's threads
// still run. Where that goes through the C library, as on macOS and under the race detector,
// OpenSSL would free its locks while they use them, and a finished run would end in a segmentation fault.
func keepOpenSSLAtExit() {
	const noAtExit = 0x80000 // OPENSSL_INIT_NO_ATEXIT
	C.init_openssl(noAtExit)
}
