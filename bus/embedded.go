package bus

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

// embeddedPayload lets a few megabytes cross as one message.
const embeddedPayload = 4 << 20

// An embeddedServer is a NATS server in this process, with its directory locked.
type embeddedServer struct {
	server *server.Server
	dir    string
	lock   *flock.Flock
}

func startEmbedded(dataDir string, logger *slog.Logger) (*embeddedServer, error) {
	if dataDir == "" {
		return nil, errors.New("the bus needs a data directory or a NATS URL")
	}
	dir, lock, err := lockDirectory(filepath.Clean(dataDir))
	if err != nil {
		return nil, fmt.Errorf("data directory: %w; choose another with --data-dir", err)
	}
	e := &embeddedServer{dir: dir, lock: lock}
	e.server, err = server.NewServer(&server.Options{
		ServerName: "bridge", DontListen: true, NoSigs: true,
		JetStream: true, StoreDir: dir, SyncAlways: true,
		// The bus keeps its own limits, and its one client must never be cut off.
		JetStreamMaxStore: 1 << 50, JetStreamMaxMemory: 1 << 30,
		MaxPayload: embeddedPayload, MaxPending: 1 << 40, WriteDeadline: time.Hour, PingInterval: 24 * time.Hour,
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("embedded NATS: %w", err), lock.Unlock())
	}
	e.server.SetLogger(serverLog{logger}, false, false)
	e.server.Start()
	if !e.server.ReadyForConnections(time.Minute) || !e.server.JetStreamEnabled() {
		e.stop()
		return nil, fmt.Errorf("embedded NATS could not open its store in %s; the log says why", dir)
	}
	return e, nil
}

// lockDirectory takes the first of base, base-2, base-3… that no bridge holds.
// NATS has no lock of its own, and two servers in one directory destroy it.
func lockDirectory(base string) (string, *flock.Flock, error) {
	for dir, next := base, 2; ; dir, next = fmt.Sprintf("%s-%d", base, next), next+1 {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", nil, err
		}
		lock := flock.New(filepath.Join(dir, "lock"))
		if locked, err := lock.TryLock(); locked || err != nil {
			return dir, lock, err
		}
	}
}

func (e *embeddedServer) stop() {
	e.server.Shutdown()
	e.server.WaitForShutdown()
	_ = e.lock.Unlock() // The lock ends with the process in any case.
}

// serverLog passes on the server's warnings and errors.
type serverLog struct{ logger *slog.Logger }

func (serverLog) Noticef(string, ...any) {}
func (serverLog) Debugf(string, ...any)  {}
func (serverLog) Tracef(string, ...any)  {}

func (l serverLog) Warnf(format string, args ...any) {
	l.logger.Warn("embedded NATS", "says", fmt.Sprintf(format, args...))
}

func (l serverLog) Errorf(format string, args ...any) {
	l.logger.Error("embedded NATS", "says", fmt.Sprintf(format, args...))
}

func (l serverLog) Fatalf(format string, args ...any) { l.Errorf(format, args...) }
