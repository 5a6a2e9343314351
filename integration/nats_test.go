//go:build unix

package integration

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/internal/service"
	"github.com/buffet-io/buffet/pipeline"
)

// serverConfigVariable makes the test program a NATS server, so that none need be installed.
const serverConfigVariable = "NATS_SERVER_CONFIG"

func serveNATS(config string) {
	options, err := server.ProcessConfigFile(config)
	if err != nil {
		panic(err)
	}
	s, err := server.NewServer(options)
	if err != nil {
		panic(err)
	}
	s.ConfigureLogger()
	s.Start()
	s.ReadyForConnections(patience)
	fmt.Printf("listening %d %s %s\n", os.Getpid(), s.Addr(), s.ClusterAddr())
	s.WaitForShutdown()
	os.Exit(0)
}

// natsServer takes new ports in each life. A [cable] gives it a lasting address.
type natsServer struct {
	*process
	clients, routes atomic.Pointer[string] // nil while it is dead
}

func newNATS(t testing.TB, s *natsServer, extraConfig string) *natsServer {
	dir := t.TempDir()
	config := fmt.Sprintf("listen: \"127.0.0.1:-1\"\njetstream { store_dir: %q, sync_interval: always, max_file_store: 1TB }\n%s\n", dir, extraConfig)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "nats.conf"), []byte(config), 0o600))
	self, err := os.Executable()
	require.NoError(t, err)
	s.process = launch(t, self, []string{serverConfigVariable + "=" + filepath.Join(dir, "nats.conf")})
	s.learnAddresses()
	return s
}

// startNATS starts one server.
func startNATS(t testing.TB, extraConfig string) *natsServer {
	return newNATS(t, &natsServer{}, extraConfig)
}

func (s *natsServer) learnAddresses() {
	announcement := regexp.MustCompile(fmt.Sprintf(`listening %d (\S+) (\S+)\n`, s.command.Process.Pid))
	eventually(s.t, "NATS listens", func() bool { return announcement.MatchString(s.output.String()) })
	found := announcement.FindStringSubmatch(s.output.String())
	s.clients.Store(&found[1])
	s.routes.Store(&found[2])
}

func (s *natsServer) url() string { return "nats://" + *s.clients.Load() }

func (s *natsServer) kill() {
	s.clients.Store(nil)
	s.routes.Store(nil)
	s.process.kill()
}

func (s *natsServer) start() {
	s.process.start()
	s.learnAddresses()
}

// cluster is three servers, with a cable from each to each other.
type cluster struct {
	t       testing.TB
	servers [3]*natsServer
	routes  [3][]*cable // those that start or end at each server
}

func startCluster(t testing.TB) *cluster {
	c := &cluster{t: t, servers: [3]*natsServer{{}, {}, {}}}
	// Servers tell each other an address that leads nowhere, so that none finds a way round a cut.
	nowhere := newCable(t, new(atomic.Pointer[string]))
	for i, s := range c.servers {
		var routes []string
		for j, other := range c.servers {
			if j != i {
				route := newCable(t, &other.routes)
				c.routes[i], c.routes[j] = append(c.routes[i], route), append(c.routes[j], route)
				routes = append(routes, fmt.Sprintf(`"nats://%s"`, route.address))
			}
		}
		newNATS(t, s, fmt.Sprintf(`server_name: n%d
			cluster { name: test, listen: "127.0.0.1:-1", advertise: %q, no_advertise: true, routes: [%s] }`,
			i, nowhere.address, strings.Join(routes, ", ")))
	}
	return c
}

// plug returns a new cable to each server, and the value of --nats that uses them.
func (c *cluster) plug() (cables []*cable, urls string) {
	var list []string
	for _, s := range c.servers {
		cables = append(cables, newCable(c.t, &s.clients))
		list = append(list, "nats://"+cables[len(cables)-1].address)
	}
	return cables, strings.Join(list, ",")
}

// cable is a TCP relay that can be cut. As in a real partition, nothing is closed: the bytes
// wait, and arrive late once it is mended.
type cable struct {
	address string
	gate    sync.RWMutex
}

func newCable(t testing.TB, target *atomic.Pointer[string]) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	c := &cable{address: listener.Addr().String()}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go c.connect(near, target.Load())
		}
	}()
	return c
}

func (c *cable) connect(near net.Conn, target *string) {
	defer near.Close()
	if target == nil {
		return
	}
	far, err := net.Dial("tcp", *target)
	if err != nil {
		return
	}
	go func() {
		defer far.Close()
		_, _ = io.Copy(gated{c, far}, near)
	}()
	_, _ = io.Copy(gated{c, near}, far)
}

type gated struct {
	cable *cable
	to    io.Writer
}

func (g gated) Write(data []byte) (int, error) {
	g.cable.gate.RLock()
	g.cable.gate.RUnlock() //nolint:staticcheck // taking the lock is the wait
	return g.to.Write(data)
}

// cut cuts the cables, and returns what mends them.
func cut(cables []*cable) (mend func()) {
	for _, c := range cables {
		c.gate.Lock()
	}
	return func() {
		for _, c := range cables {
			c.gate.Unlock()
		}
	}
}

// openBus connects the test itself to the pipeline.
func openBus(t testing.TB, urls string) (bus *pipeline.Bus) {
	conn, err := flags.NATS{URL: urls}.Dial(zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	require.NoError(t, service.Retry(t.Context(), zerolog.Nop(), "", func() (err error) {
		bus, err = pipeline.Open(t.Context(), conn, pipeline.Options{Log: zerolog.Nop()})
		return err
	}))
	return bus
}
