// The known answers: `hot` takes three times as long as `cold`, and `leak` holds 16 MB.
package main

import (
	"os"
	"time"
)

var sum int
var kept [2000][]byte

func spin(milliseconds time.Duration) {
	for end := time.Now().Add(milliseconds * time.Millisecond); time.Now().Before(end); {
		for i := 1; i < 1000; i++ {
			sum += 1000003 % i
		}
	}
}

func hot()  { spin(240) }
func cold() { spin(80) }
func both() { hot(); cold() }

func leak() {
	for i := range kept {
		kept[i] = make([]byte, 8000)
	}
}

func main() {
	if os.Args[1] == "heap" {
		leak()
	} else {
		both()
	}
}
