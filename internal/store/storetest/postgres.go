package storetest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// Postgres is a PostgreSQL server that lives as long as a test.
type Postgres struct {
	bin, dir  string
	port      int
	databases int
}

// StartPostgres starts a server on loopback, or skips the test if none is installed.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append([]string{path}, found...) // Debian keeps the whole set only in its own folder
	}
	if len(found) == 0 {
		t.Skip("PostgreSQL is not installed")
	}
	// The server will not run as root, and another user cannot enter t.TempDir.
	dir, err := os.MkdirTemp("", "buffet-postgres-")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	if os.Geteuid() == 0 {
		require.NoError(t, exec.Command("chown", "postgres", dir).Run())
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &Postgres{bin: filepath.Dir(found[len(found)-1]), dir: dir, port: listener.Addr().(*net.TCPAddr).Port}
	p.run(t, "initdb", "--no-sync", "--auth=trust", "--username=buffet", "--encoding=UTF8", "--locale=C", "data")
	require.NoError(t, listener.Close())
	p.control(t, "start")
	t.Cleanup(func() { p.control(t, "stop") })
	return p
}

// NewDatabase returns the URL of an empty database.
func (p *Postgres) NewDatabase(t testing.TB) string {
	t.Helper()
	p.databases++
	name := "test" + strconv.Itoa(p.databases)
	p.run(t, "createdb", "--host=127.0.0.1", "--port="+strconv.Itoa(p.port), "--username=buffet", name)
	return fmt.Sprintf("postgres://buffet@127.0.0.1:%d/%s?sslmode=disable", p.port, name)
}

// Crash stops the server without warning and starts it again.
func (p *Postgres) Crash(t testing.TB) { p.control(t, "restart") }

func (p *Postgres) control(t testing.TB, verb string) {
	p.run(t, "pg_ctl", verb, "--wait", "--pgdata=data", "--log=log", "--mode=immediate",
		"-o", fmt.Sprintf("-h 127.0.0.1 -p %d -k %s -c fsync=off", p.port, p.dir))
}

func (p *Postgres) run(t testing.TB, program string, args ...string) {
	t.Helper()
	words := append([]string{filepath.Join(p.bin, program)}, args...)
	if os.Geteuid() == 0 {
		words = append([]string{"runuser", "-u", "postgres", "--"}, words...)
	}
	command := exec.Command(words[0], words[1:]...)
	command.Dir = p.dir
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s: %s", program, output)
}
