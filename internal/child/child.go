// Package child runs a program that speaks in lines on its stdin and stdout.
//
// The program gets a minimal environment and a process group of its own, which
// ends with it and with us, however we end.
package child

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
)

// Defaults for a [Command].
const (
	defaultMaxLine      = 64 << 20
	defaultWriteTimeout = 30 * time.Second
	defaultGrace        = 2 * time.Second
)

// drainTime is how long the pipes of a program that has exited are waited for.
// Only a process that has left the group can hold them open.
const drainTime = time.Second

// A Command says what to run. Only Name is required.
type Command struct {
	Name string
	Args []string
	Env  map[string]string
	Dir  string
	Log  *slog.Logger

	// MaxLine is the longest line that is read from stdout.
	MaxLine int64
	// WriteTimeout is how long a line may wait for a program that is not reading.
	WriteTimeout time.Duration
	// Grace is the time given to each of the two polite steps of [Process.Stop].
	Grace time.Duration
}

// A Process is a running program.
type Process struct {
	command Command
	group   *group
	stdin   *os.File
	stdout  *os.File
	stderr  *os.File
	diary   *diary
	lines   chan []byte // to stdin

	stopping chan struct{}
	stop     func()
	exited   chan struct{}
	done     chan struct{}
	err      error
}

// A Receiver is given each line of stdout, which it may keep, from one
// goroutine. Of a line past the limit it gets the two ends, with cut set.
type Receiver func(line []byte, cut bool)

// Start runs a command.
func Start(command Command, receive Receiver) (*Process, error) {
	command.MaxLine = cmp.Or(command.MaxLine, defaultMaxLine)
	command.WriteTimeout = cmp.Or(command.WriteTimeout, defaultWriteTimeout)
	command.Grace = cmp.Or(command.Grace, defaultGrace)
	p := &Process{
		command: command, diary: newDiary(command), lines: make(chan []byte),
		stopping: make(chan struct{}), exited: make(chan struct{}), done: make(chan struct{}),
	}
	p.stop = sync.OnceFunc(func() { close(p.stopping) })

	started := make(chan error)
	go p.run(receive, started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("cannot start %q: %w", command.Name, err)
	}
	return p, nil
}

// run owns the process and its goroutines, from start to end.
func (p *Process) run(receive Receiver, started chan<- error) {
	// Linux signals a child when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	cmd, err := p.start()
	started <- err
	if err != nil {
		return
	}
	var reading, tending sync.WaitGroup
	reading.Go(func() { p.diary.drain(p.stderr) })
	reading.Go(func() {
		readLines(p.stdout, p.command.MaxLine, receive)
		p.stop() // Without its stdout it is of no use.
	})
	tending.Go(p.writeLines)
	tending.Go(p.escalate)

	_ = cmd.Wait() // The state says more than the error.
	close(p.exited)
	p.stdin.Close()
	tending.Wait()
	p.group.release()

	giveUp := time.AfterFunc(drainTime, p.closePipes)
	reading.Wait()
	giveUp.Stop()
	p.closePipes()
	p.err = fmt.Errorf("%q ended (%s)%s", p.command.Name, cmd.ProcessState, p.diary.lastWords())
	close(p.done)
}

// start uses pipes of our own, since with those of os/exec, Wait would not
// return while a grandchild holds one.
func (p *Process) start() (*exec.Cmd, error) {
	if dir := p.command.Dir; dir != "" {
		if _, err := os.Stat(dir); err != nil {
			return nil, fmt.Errorf("its working directory: %w", err)
		}
	}
	cmd := exec.Command(locate(p.command), p.command.Args...)
	if errors.Is(cmd.Err, exec.ErrNotFound) {
		return nil, errors.New("it is not on the PATH; install it, or give its full path")
	}
	cmd.Env, cmd.Dir = environment(p.command.Env), p.command.Dir

	theirIn, stdin, inErr := os.Pipe()
	stdout, theirOut, outErr := os.Pipe()
	stderr, theirErr, errErr := os.Pipe()
	defer theirIn.Close()
	defer theirOut.Close()
	defer theirErr.Close()
	p.stdin, p.stdout, p.stderr = stdin, stdout, stderr
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirIn, theirOut, theirErr

	err := errors.Join(inErr, outErr, errErr)
	if err == nil {
		p.group, err = startInGroup(cmd)
	}
	if err != nil {
		p.closePipes()
	}
	return cmd, err
}

func (p *Process) closePipes() {
	p.stdin.Close()
	p.stdout.Close()
	p.stderr.Close()
}

// escalate ends the program once it is to stop, ever less politely.
func (p *Process) escalate() {
	select {
	case <-p.exited:
		return
	case <-p.stopping:
	}
	p.stdin.Close()
	for _, end := range []func(){p.group.terminate, p.group.kill} {
		select {
		case <-p.exited:
			return
		case <-time.After(p.command.Grace):
			end()
		}
	}
}

// Stop closes the program's stdin, then asks its group to end, then kills it.
// It returns when the program is gone.
func (p *Process) Stop() {
	p.stop()
	<-p.done
}

// Wait returns once the program has ended and its last line has been received.
// The error is never nil: it gives the exit status and the last lines of stderr.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}
