// Writes cpu.pb.gz and heap.pb.gz with Go's own profiler.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

var kept [][]byte

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano())
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func create(name string) *os.File {
	file, err := os.Create(name)
	check(err)
	return file
}

func work() {
	for i := 0; i < 8; i++ {
		kept = append(kept, make([]byte, 4<<20))
	}
	for cpuTime() < 200*time.Millisecond {
		for i := range kept[0] {
			kept[0][i]++
		}
	}
}

func main() {
	check(pprof.StartCPUProfile(create("cpu.pb.gz")))
	work()
	pprof.StopCPUProfile()
	runtime.GC()
	check(pprof.WriteHeapProfile(create("heap.pb.gz")))
}
