// Package security tests, through whole bridges, who may call, what they may
// run, and how much.
package security
