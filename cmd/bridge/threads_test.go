package main

import (
	"slices"
	"testing"
)

func TestThreadsFollowTheLoad(t *testing.T) {
	fit := threadFit{threads: 6, most: 6}
	var got []int
	for _, cores := range []float64{0, 0, 0, 0, 0, 0, 0, 0, 0, 0.6, 1, 2, 4, 6, 3, 3, 3, 1, 3, 1, 1, 1} {
		got = append(got, fit.observe(cores))
	}
	if want := []int{6, 6, 3, 3, 3, 2, 2, 2, 1, 1, 2, 4, 6, 6, 6, 6, 6, 6, 6, 6, 6, 3}; !slices.Equal(got, want) {
		t.Errorf("threads = %v, want %v", got, want)
	}
}
