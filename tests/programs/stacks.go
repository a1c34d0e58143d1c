// With "fresh" each descent grows a new goroutine's stack, with "kept" one stack serves all, and "c" runs C code.
package main

// static void spin(void) { for (volatile long step = 0; step < 600000000; step++); }
import "C"
import "os"

//go:noinline
func descend(depth int) int {
	var frame [128]int
	frame[depth%128] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + frame[depth*7%128]
}

//go:noinline
func inC() {
	C.spin()
}

func main() {
	sums := make(chan int)
	switch os.Args[1] {
	case "fresh":
		for task := 0; task < 3000; task++ {
			go func() { sums <- descend(1000) }()
			<-sums
		}
	case "kept":
		for task := 0; task < 15000; task++ {
			descend(1000)
		}
	default:
		inC()
	}
}
