//go:build unix

package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/stretchr/testify/require"
)

// mosquitto is a real broker that keeps its sessions on disk, and its port across restarts.
type mosquitto struct {
	*process
	address string
}

func freeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func startMosquitto(t testing.TB, extraConfig string) *mosquitto {
	path, err := exec.LookPath("mosquitto")
	if err != nil {
		path, err = exec.LookPath("/usr/sbin/mosquitto")
	}
	if err != nil {
		t.Skip("Mosquitto is not installed")
	}
	self, err := user.Current()
	require.NoError(t, err)
	dir, m := t.TempDir(), &mosquitto{address: freeAddress(t)}
	host, port, _ := net.SplitHostPort(m.address)
	config := fmt.Sprintf("user %s\npersistence true\npersistence_location %s/\nmax_queued_messages 0\nset_tcp_nodelay true\nallow_anonymous true\nlistener %s %s\n%s\n",
		self.Username, dir, port, host, extraConfig)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "mosquitto.conf"), []byte(config), 0o600))
	m.process = launch(t, path, nil, "-c", filepath.Join(dir, "mosquitto.conf"))
	m.says(" running", 1)
	return m
}

func (m *mosquitto) restart() {
	lives := strings.Count(m.output.String(), " running")
	m.stop()
	m.start()
	m.says(" running", lives+1)
}

// says waits until the process has written something so many times, over all its lives.
func (p *process) says(text string, times int) {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("%s says %q", filepath.Base(p.path), text), func() bool {
		select {
		case <-p.exited:
			require.GreaterOrEqual(p.t, strings.Count(p.output.String(), text), times, "%s has ended", p.path)
		default:
		}
		return strings.Count(p.output.String(), text) >= times
	})
}

// publisher sends at QoS 1, with up to a window of messages on their way.
type publisher struct {
	t      testing.TB
	client paho.Client
	sent   []paho.Token
}

func (m *mosquitto) publisher() *publisher {
	p := &publisher{t: m.t, client: paho.NewClient(paho.NewClientOptions().AddBroker(m.address).SetAutoReconnect(false))}
	p.sent = append(p.sent, p.client.Connect())
	p.flush()
	m.t.Cleanup(func() { p.client.Disconnect(0) })
	return p
}

func (p *publisher) publish(topic, payload string) {
	if p.sent = append(p.sent, p.client.Publish(topic, 1, false, payload)); len(p.sent) == 1000 {
		p.flush()
	}
}

// flush returns once the broker has acknowledged everything.
func (p *publisher) flush() {
	for _, token := range p.sent {
		require.True(p.t, token.WaitTimeout(patience))
		require.NoError(p.t, token.Error())
	}
	p.sent = nil
}

// selfSigned writes a certificate for loopback and its key, and returns their paths.
func selfSigned(t testing.TB) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "test"
	public, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	certificate, key = filepath.Join(t.TempDir(), "certificate.pem"), filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: public}), 0o600))
	require.NoError(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), 0o600))
	return certificate, key
}
