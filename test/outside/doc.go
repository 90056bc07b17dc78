// Package outside tests the real binary against suites and programs that nobody
// here wrote, because two copies of the bridge can share a mistake.
//
// Run .ci/install once, then:
//
//	go test -tags outside ./test/outside/
package outside
