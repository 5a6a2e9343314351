//go:build unix

package integration

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// loopbackCertificate writes the self-signed certificate that Go's own test servers use.
func loopbackCertificate(t testing.TB) (certificateFile, keyFile string) {
	source := httptest.NewTLSServer(nil)
	source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	write := func(kind string, data []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}), 0o600))
		return path
	}
	return write("CERTIFICATE", source.Certificate().Raw), write("PRIVATE KEY", key)
}

func TestPasswordsAndTLS(t *testing.T) {
	certificate, key := loopbackCertificate(t)
	server := startNATS(t, fmt.Sprintf("tls { cert_file: %q, key_file: %q, timeout: 30 }\nauthorization { user: plant, password: hunter2, timeout: 30 }", certificate, key))
	file := newFeedFile(t, "pumps", 1, 10)
	require.NoError(t, file.growTo(10))
	address := *server.clients.Load()
	for outcome, args := range map[string][]string{
		"finished":                {"--nats", "tls://plant:hunter2@" + address, "--nats-ca", certificate},
		"started":                 {"--nats", address, "--nats-ca", certificate, "--nats-user", "plant", "--nats-password", "hunter2"},
		"Authorization Violation": {"--nats", "tls://plant:hunter3@" + address, "--nats-ca", certificate},
		"certificate":             {"--nats", "tls://plant:hunter2@" + address},
	} {
		ingest := start(t, "ingest", append(args, "--log-level", "debug", file.path)...)
		require.Equal(t, outcome == "finished" || outcome == "started", ingest.wait() == 0, outcome)
		require.Contains(t, ingest.output.String(), outcome)
		require.NotContains(t, ingest.output.String(), "hunter")
	}
}
