//go:build unix

package integration

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// programs is the directory of the built commands.
var programs string

func TestMain(m *testing.M) {
	if config := os.Getenv(serverConfigVariable); config != "" {
		serveNATS(config)
	}
	var err error
	if programs, err = os.MkdirTemp("", "buffet-programs-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(programs)
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", programs, "../cmd/...").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("build the commands: %v\n%s", err, output))
	}
	m.Run()
}

// patience is how long a test waits for something that must happen. It is no measure of speed.
const patience = 2 * time.Minute

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited in vain until %s", what)
	}
}

// transcript collects what a process writes, over all its lives.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// process is a command that can be killed and started again. It dies with its test.
type process struct {
	t       testing.TB
	path    string
	args    []string
	env     []string
	output  transcript
	command *exec.Cmd
	exited  chan struct{}
}

// start runs one of Buffet's commands.
func start(t testing.TB, program string, args ...string) *process {
	return launch(t, filepath.Join(programs, program), nil, args...)
}

func launch(t testing.TB, path string, env []string, args ...string) *process {
	p := &process{t: t, path: path, args: args, env: env}
	p.start()
	t.Cleanup(func() {
		if p.kill(); t.Failed() {
			lines := strings.Split(p.output.String(), "\n")
			t.Logf("%s %s:\n%s", filepath.Base(path), args, strings.Join(lines[max(len(lines)-12, 0):], "\n"))
		}
	})
	return p
}

func (p *process) start() {
	command, exited := exec.Command(p.path, p.args...), make(chan struct{})
	command.Stdout, command.Stderr, command.Env = &p.output, &p.output, append(os.Environ(), p.env...)
	require.NoError(p.t, command.Start())
	p.command, p.exited = command, exited
	go func() {
		_ = command.Wait()
		close(exited)
	}()
}

func (p *process) signal(signal syscall.Signal) { _ = p.command.Process.Signal(signal) }

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// wait returns the exit code.
func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		require.Fail(p.t, "the process does not end", "%s %s", p.path, p.args)
	}
	return p.command.ProcessState.ExitCode()
}

// stop requires a clean exit on SIGTERM.
func (p *process) stop() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	require.Zero(p.t, p.wait())
}

// buffet runs the command to its end, and returns its standard output.
func buffet(t testing.TB, args ...string) string {
	t.Helper()
	var complaints bytes.Buffer
	command := exec.Command(filepath.Join(programs, "buffet"), args...)
	command.Stderr = &complaints
	output, err := command.Output()
	require.NoError(t, err, "buffet %s: %s", args, &complaints)
	return string(output)
}
