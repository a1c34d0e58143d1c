// Each task has one planted answer, on the line that says so.
package main

import (
	"fmt"
	"os"
)

type Summer struct{ total int }

type link struct{ next *link }

var kept [][]byte

func step(sum, number int) int {
	return (sum*31+number)%(number|1) + sum/(number+7) // hot
}

func (summer *Summer) Hot(rounds int) {
	for round := 0; round < rounds; round++ {
		sum := summer.total
		for number := 1; number < 50000; number++ {
			sum = step(sum, number)
		}
		summer.total = sum
	}
}

func garbage() {
	ring := make([]*link, 300000)
	for number := 0; number < 6000000; number++ {
		ring[number*31%len(ring)] = &link{&link{}}
	}
}

func leak() {
	kept = append(kept, make([]byte, 400)) // leak
}

func churn(number int) int {
	return len(fmt.Sprintf("%400d", number))
}

func serve() {
	for number := 0; number < 50000; number++ {
		leak()
		churn(number)
	}
}

func main() {
	switch append(os.Args, "hot")[1] {
	case "garbage":
		garbage()
	case "serve":
		serve()
	default:
		new(Summer).Hot(1000)
	}
	fmt.Println("done")
}
