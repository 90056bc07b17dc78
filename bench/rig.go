package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	upstreamName = "far"
	callerToken  = "the-benchmark's-own-token"
	// patience bounds the wait for a bridge to start, and for any one reply.
	patience = time.Minute
)

// A rig is a case that is set up: a far end, a bridge, and a way to call it.
type rig struct {
	benchCase
	payload payload
	dir     string
	callers int

	bridge  *exec.Cmd
	address string
	client  *http.Client
	stdin   io.Writer
	stdout  io.Reader
	call    call

	cleanups []func()
}

// A back starts a far end, and returns the part of a config that names it.
type back interface {
	start(r *rig) (config string, err error)
}

// setUp returns a rig that has answered a call.
func (b *bench) setUp(ctx context.Context, c benchCase, size int) (*rig, error) {
	const bytesInFlight = 4 << 20
	r := &rig{
		benchCase: c, payload: c.payload(rand.New(rand.NewPCG(b.seed, 0)), size), callers: max(1, min(b.callers, bytesInFlight/size)),
		client: &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: b.callers, DisableCompression: true}},
	}
	if err := r.start(ctx, b); err != nil {
		err = r.failed(err)
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *rig) start(ctx context.Context, b *bench) (err error) {
	if r.dir, err = os.MkdirTemp(b.dir, r.name); err != nil {
		return err
	}
	r.atClose(func() { os.RemoveAll(r.dir) })
	r.atClose(r.client.CloseIdleConnections)
	config, err := r.back.start(r)
	if err != nil {
		return err
	}
	if r.outsideNATS {
		url, err := r.startNATS(ctx, b)
		if err != nil {
			return err
		}
		config += "\nnats: " + url
	}
	if r.token {
		config += fmt.Sprintf("\ncallers: {bench: {token: %q, allow: [%q]}}", callerToken, upstreamName+"/*")
	}
	if err := r.startBridge(ctx, b.binary, config); err != nil {
		return err
	}
	if r.call, err = r.front(r); err != nil {
		return err
	}
	return r.callOnce(new(bytes.Buffer))
}

func (r *rig) startNATS(ctx context.Context, b *bench) (url string, err error) {
	binary, err := b.build("github.com/nats-io/nats-server/v2")
	if err != nil {
		return "", err
	}
	command := exec.Command(binary, "-a", "127.0.0.1", "-p", "-1", "-js", "-sd", filepath.Join(r.dir, "nats"))
	address, err := r.launch(ctx, command, `client connections on (\S+)\n`)
	return "nats://" + address, err
}

func (r *rig) startBridge(ctx context.Context, binary, config string) (err error) {
	file := filepath.Join(r.dir, "bridge.yaml")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		return err
	}
	settings := []string{"--config", file, "--data-dir", r.dataDir(), "--inline-limit", "0"}
	if r.stdio {
		var inErr, outErr error
		r.bridge = exec.Command(binary, append([]string{"stdio"}, settings...)...)
		r.stdin, inErr = r.bridge.StdinPipe()
		r.stdout, outErr = r.bridge.StdoutPipe()
		_, err := r.launch(ctx, r.bridge, "")
		return errors.Join(inErr, outErr, err)
	}
	r.bridge = exec.Command(binary, append([]string{"serve", "--listen", "127.0.0.1:0"}, settings...)...)
	if r.address, err = r.launch(ctx, r.bridge, `http://([^\s"]+)/ui`); err != nil {
		return err
	}
	_, err = r.request(http.MethodGet, "/readyz", nil, "", new(bytes.Buffer))
	return err
}

func (r *rig) dataDir() string { return filepath.Join(r.dir, "data") }

func (r *rig) logFile() string { return filepath.Join(r.dir, "log") }

// launch runs a program until the rig is closed. One that listens picks its own
// port, since one picked for it could be taken first, and announced finds that in its log.
func (r *rig) launch(ctx context.Context, command *exec.Cmd, announced string) (address string, err error) {
	log, err := os.OpenFile(r.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return "", err
	}
	defer log.Close()
	command.Stderr = log
	if err := command.Start(); err != nil {
		return "", err
	}
	ctx, ended := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	running.Go(func() { ended(command.Wait()) })
	r.atClose(func() {
		_ = command.Process.Kill() // It may have ended already.
		running.Wait()
	})
	if announced == "" {
		return "", nil
	}
	return r.awaitAddress(ctx, regexp.MustCompile(announced))
}

// serve runs a far end until the rig is closed, and returns its address.
func (r *rig) serve(serve func(net.Listener) error) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	r.atClose(func() { listener.Close() })
	go func() { _ = serve(listener) }() // Its error is the close.
	return listener.Addr().String(), nil
}

func (r *rig) serveHTTP(handler http.Handler) (string, error) {
	return r.serve(func(listener net.Listener) error { return http.Serve(listener, handler) })
}

func (r *rig) atClose(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

func (r *rig) close() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

// failed adds the case's name and the end of its log to an error.
func (r *rig) failed(err error) error {
	const shown = 2 << 10
	log, _ := os.ReadFile(r.logFile()) // There may be none yet.
	return fmt.Errorf("%s: %w\n%s", r.name, err, log[max(0, len(log)-shown):])
}

// request adds the body of a successful response to reply, and returns its header.
func (r *rig) request(method, path string, header http.Header, body string, reply *bytes.Buffer) (http.Header, error) {
	request, err := http.NewRequest(method, "http://"+r.address+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header
	}
	response, err := r.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if _, err = reply.ReadFrom(response.Body); err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s answered %s: %.400s", path, response.Status, reply)
	}
	return response.Header, err
}

func (r *rig) awaitAddress(ctx context.Context, announced *regexp.Regexp) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		log, err := os.ReadFile(r.logFile())
		if err != nil {
			return "", err
		}
		if found := announced.FindSubmatch(log); found != nil {
			return string(found[1]), nil
		}
	}
	return "", fmt.Errorf("it did not say where it listens: %w", context.Cause(ctx))
}
