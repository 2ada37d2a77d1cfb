// Spends 0.4 s of CPU time in main.main;main.outer;main.inner;main.spin;main.mix, then runs `extras`.
package main

import (
	"runtime"
	"syscall"
	"time"
)

var sink uint64
var garbage [][]byte
var extras = []func(){collect, readClock}

func mix(x uint64) uint64 {
	x = (x ^ (x >> 29)) * 0x9e3779b97f4a7c15
	return (x ^ (x >> 31)) * 0xd1342543de82ef95
}

//go:noinline
func spin(rounds int) {
	x := sink | 1
	for ; rounds > 0; rounds-- {
		x = mix(x) // the inlined call
	}
	sink = x
}

//go:noinline
func inner() { spin(200000) }

//go:noinline
func outer() { inner() }

// The collector works on the system stack, and preempts goroutines with signals.
func collect() {
	for i := 0; i < 20000; i++ {
		garbage = append(garbage[:i%1000], make([]byte, 512))
	}
	runtime.GC()
}

// The runtime switches stacks to call the vDSO.
func readClock() {
	for i := 0; i < 10000; i++ {
		sink += uint64(time.Now().UnixNano())
	}
}

// A busy machine would leave few samples in a stretch of wall time.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	for start := cpuTime(); cpuTime()-start < 400*time.Millisecond; {
		outer()
	}
	for _, extra := range extras {
		for start := cpuTime(); cpuTime()-start < 200*time.Millisecond; {
			extra()
		}
	}
}
