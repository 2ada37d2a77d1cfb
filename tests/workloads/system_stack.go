// Has Go work on its system stack for a goroutine, in each of the three ways, until it is killed.
package main

import "runtime"

//go:noinline
func recurse(depth int) byte {
	var room [512]byte
	room[depth] = 1
	if depth > 0 {
		room[0] = recurse(depth - 1)
	}
	return room[depth/2]
}

// Through runtime.morestack.
//
//go:noinline
func grow(done chan byte) { done <- recurse(100) }

// Through runtime.systemstack.
//
//go:noinline
func trace() {
	var callers [8]uintptr
	for i := 0; i < 100; i++ {
		runtime.Callers(0, callers[:])
	}
}

// Through runtime.mcall, by turns with main, so that a frame from the wrong goroutine would show.
//
//go:noinline
func answer(ball chan int) {
	for {
		ball <- <-ball
	}
}

//go:noinline
func yield() {
	for i := 0; i < 200; i++ {
		runtime.Gosched()
	}
}

func main() {
	runtime.GOMAXPROCS(1)
	done, ball := make(chan byte), make(chan int)
	go answer(ball)
	for {
		go grow(done)
		<-done
		trace()
		yield()
		for i := 0; i < 100; i++ {
			ball <- i
			<-ball
		}
	}
}
