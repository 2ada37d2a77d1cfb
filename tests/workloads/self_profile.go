// self_profile CPU_FILE HEAP_FILE: saves the profiles that Go's runtime takes of this program.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var kept [][]byte
var sum uint64

func mix(value uint64) uint64 {
	return value*6364136223846793005 + value>>7 + 1
}

//go:noinline
func spin(duration time.Duration) {
	for start := time.Now(); time.Since(start) < duration; {
		for i := 0; i < 100000; i++ {
			sum = mix(sum)
		}
	}
}

//go:noinline
func allocate() {
	for i := 0; i < 16; i++ {
		kept = append(kept, make([]byte, 1<<20))
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func create(path string) *os.File {
	file, err := os.Create(path)
	check(err)
	return file
}

func main() {
	check(pprof.StartCPUProfile(create(os.Args[1])))
	spin(500 * time.Millisecond)
	pprof.StopCPUProfile()
	allocate()
	runtime.GC()
	check(pprof.WriteHeapProfile(create(os.Args[2])))
}
