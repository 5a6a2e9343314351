//go:build linux

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/pipeline"
)

// project is a shipped compose file, run under a name and on ports of its own.
type project struct {
	t       *testing.T
	program []string
	dir     string
	env     map[string]string
}

// composeProgram returns the command for Compose, in either of its forms.
func composeProgram(t *testing.T) []string {
	if exec.Command("docker", "info").Run() != nil {
		t.Skip("no Docker engine answers")
	}
	if exec.Command("docker", "compose", "version").Run() == nil {
		return []string{"docker", "compose"}
	}
	return []string{needProgram(t, "docker-compose")}
}

func newProject(t *testing.T, dir string, env map[string]string) *project {
	p := &project{t: t, program: composeProgram(t), dir: dir, env: env}
	for _, name := range []string{"DASHBOARD_PORT", "INGEST_PORT", "PROMETHEUS_PORT"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		p.env[name] = fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(p.compose("ps"), "\n", p.compose("logs", "--no-color", "--tail=12"))
		}
		p.compose("down", "--volumes", "--timeout=0")
	})
	return p
}

func (p *project) compose(args ...string) string {
	p.t.Helper()
	command := exec.Command(p.program[0], slices.Concat(p.program[1:], args)...)
	command.Dir, command.Env = p.dir, append(os.Environ(), "COMPOSE_HTTP_TIMEOUT=300")
	for name, value := range p.env {
		command.Env = append(command.Env, name+"="+value)
	}
	return outputOf(p.t, command)
}

func (p *project) docker(args ...string) string {
	p.t.Helper()
	return outputOf(p.t, exec.Command("docker", args...))
}

// containers returns the short ids of the running containers that pass Docker's filters.
func (p *project) containers(filters ...string) []string {
	args := []string{"ps", "--quiet", "--filter=label=com.docker.compose.project=" + p.env["COMPOSE_PROJECT_NAME"]}
	for _, filter := range filters {
		args = append(args, "--filter="+filter)
	}
	return strings.Fields(p.docker(args...))
}

func ofService(name string) string { return "label=com.docker.compose.service=" + name }

// inSink runs a command in the sink's container. It is quicker than "compose exec".
func (p *project) inSink(args ...string) string {
	p.t.Helper()
	return p.docker(slices.Concat([]string{"exec"}, p.containers(ofService("sink")), args)...)
}

// await polls gently, since each look starts processes.
func (p *project) await(what string, holds func() bool) {
	p.t.Helper()
	eventually(p.t, what, func() bool {
		time.Sleep(250 * time.Millisecond)
		return holds()
	})
}

func (p *project) up(healthy int, args ...string) {
	p.t.Helper()
	p.compose(append([]string{"up", "--detach"}, args...)...)
	p.await(fmt.Sprint(healthy, " containers are healthy"), func() bool { return len(p.containers("health=healthy")) == healthy })
}

// plant returns the status of the simulated feed.
func (p *project) plant() (status pipeline.FeedStatus) {
	for line := range strings.Lines(p.inSink("buffet", "status", "--json")) {
		require.NoError(p.t, json.Unmarshal([]byte(line), &status))
		if status.Feed == "plant" {
			return status
		}
	}
	return pipeline.FeedStatus{}
}

func (p *project) url(portVariable string) string { return "http://127.0.0.1:" + p.env[portVariable] }

// ask makes a request, a POST if there is a body. The status is 0 if nothing answers.
func (p *project) ask(url, body string) (status int, answer string) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(p.t.Context(), method, url, strings.NewReader(body))
	require.NoError(p.t, err)
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // a cut answer fails the caller's test of it
	return response.StatusCode, string(text)
}

// storedRows returns how many rows of a feed the dashboard at link finds in the store.
func (p *project) storedRows(link, name string) int64 {
	var answer struct {
		Feeds []struct {
			Name string
			Rows int64
		}
	}
	if status, text := p.ask(link+"api/v1/feeds", ""); status == http.StatusOK {
		require.NoError(p.t, json.Unmarshal([]byte(text), &answer))
	}
	for _, feed := range answer.Feeds {
		if feed.Name == name {
			return feed.Rows
		}
	}
	return 0
}

// awaitNewRows waits until the store has rows of the plant that are not yet made.
func (p *project) awaitNewRows(link string) {
	p.t.Helper()
	var made int64
	p.await("the plant has a log", func() bool { made = p.plant().Rows; return made > 0 })
	p.await("new rows reach the store", func() bool { return p.storedRows(link, "plant") > made })
}

// requireGuarded requires every port to be on loopback, and no secret to be in a log or a container's settings.
func (p *project) requireGuarded() {
	for ports := range strings.SplitSeq(p.docker(append([]string{"inspect", "--format={{range .HostConfig.PortBindings}}{{range .}}{{.HostIp}},{{end}}{{end}}"}, p.containers()...)...), "\n") {
		require.Empty(p.t, strings.ReplaceAll(ports, "127.0.0.1,", ""))
	}
	status, _ := p.ask(p.url("DASHBOARD_PORT"), "")
	require.Equal(p.t, http.StatusUnauthorized, status)

	visible := p.compose("logs") + p.docker(append([]string{"inspect"}, p.containers()...)...)
	secrets := strings.Fields(p.inSink("sh", "-c", "grep -h . /secrets/[A-Z]* /secrets/route-password"))
	require.NotEmpty(p.t, secrets)
	for _, secret := range secrets {
		require.Len(p.t, secret, 32)
		require.NotContains(p.t, visible, secret)
	}
}
