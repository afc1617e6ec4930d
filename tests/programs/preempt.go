// A dynamically linked Go program whose collector must preempt two call-free loops, over and over.
// Go preempts with SIGURG and sends no second one until the first is handled: one lost signal hangs
// it. It also takes a resize and recovers from a fault.
package main

// static int zero(void) { return 0; }
import "C"

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

func fault() (recovered bool) {
	defer func() { recovered = recover() != nil }()
	var nowhere *bool
	return *nowhere
}

func main() {
	resizes := make(chan os.Signal, 100)
	signal.Notify(resizes, syscall.SIGWINCH)
	runtime.GOMAXPROCS(3)
	for i := C.zero(); i < 2; i++ {
		go func() {
			for {
			}
		}()
	}
	var stats runtime.MemStats
	for end := time.Now().Add(time.Second); time.Now().Before(end); {
		runtime.ReadMemStats(&stats)
		time.Sleep(50 * time.Microsecond)
	}
	unsent := len(resizes)
	syscall.Kill(os.Getpid(), syscall.SIGWINCH)
	fmt.Println(unsent, <-resizes, fault())
}
