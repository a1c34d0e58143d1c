package main

import "testing"

func BenchmarkHot(b *testing.B) {
	for round := 0; round < b.N; round++ {
		new(Summer).Hot(400)
	}
}
