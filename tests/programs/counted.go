// Known calls of a function whose stack keeps growing, and which the runtime keeps preempting.
package main

import (
	"runtime"
	"sync"
)

//go:noinline
func descend(depth int) int {
	var frame [32]int
	for step := 0; step < 3000; step++ {
		frame[step%32] += step ^ depth
	}
	if depth == 1 {
		return frame[0]
	}
	return descend(depth-1) + frame[depth%32]
}

func main() {
	var all sync.WaitGroup
	for round := 0; round < 100; round++ {
		all.Add(1)
		go func() {
			descend(500)
			all.Done()
		}()
		runtime.GC()
	}
	all.Wait()
}
