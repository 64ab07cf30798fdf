//go:build !linux

package app

import "os"

// growPipe does nothing: only Linux lets a program size a pipe.
func growPipe(*os.File) {}
