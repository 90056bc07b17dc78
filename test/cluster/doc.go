// Package cluster tests real bridges on real nats-server processes.
package cluster
