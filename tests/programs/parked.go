// Goroutines that queue for a lock whose holder sleeps. With an argument, thousands more never run again.
package main

import (
	"os"
	"sync"
	"time"
)

var lock sync.Mutex

func store() {
	time.Sleep(5 * time.Millisecond) // storing
}

func handle() {
	lock.Lock() // locking
	store()
	lock.Unlock()
}

func main() {
	var group sync.WaitGroup
	never := make(chan int)
	for range os.Args[1:] {
		for idler := 0; idler < 3000; idler++ {
			go func() {
				<-never // idle
			}()
		}
	}
	for worker := 0; worker < 4; worker++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for request := 0; request < 40; request++ {
				handle()
			}
		}()
	}
	group.Wait()
}
