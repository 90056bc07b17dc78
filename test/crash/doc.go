// Package crash tests the real binary's store: under kill -9, when it is full
// or large, and when an earlier release wrote it.
package crash
