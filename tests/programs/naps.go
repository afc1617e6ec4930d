// Go has no unwind tables, and leaves stale frames where it makes a system call.
package main

// #include <unistd.h>
import "C"

import "syscall"

//go:noinline
func napInGo() {
	left := syscall.Timespec{Nsec: 300_000_000}
	for syscall.Nanosleep(&left, &left) != nil {
	}
}

func main() {
	napInGo()
	C.usleep(1)
}
