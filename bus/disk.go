package bus

import "time"

const (
	// diskReserve is kept from new tasks, so that those which are running can finish.
	diskReserve = 128 << 20
	// diskFloor is kept from every write: after one that fails, NATS takes no
	// more until it is restarted.
	diskFloor = 32 << 20
)

var errDiskFull = overloaded(10*time.Second, "the disk that holds the task store is full; make room on it")

// checkDisk notes how full the embedded server's disk is, and returns an error
// if nothing more may be written to it.
func (s *store) checkDisk() error {
	if s.bus.shared() {
		return nil
	}
	free, err := freeBytes(s.bus.embedded.dir)
	measured := err == nil
	if s.diskFull.Store(measured && free < diskReserve); measured && free < diskFloor {
		return errDiskFull
	}
	return nil
}
