// Package access guards Buffet's HTTP listeners: they bind loopback by default, any other
// address needs a token, and no other web site can use them through a visitor's browser.
package access

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// ErrNeedsToken is wrapped by the refusal of an address beyond loopback.
var ErrNeedsToken = errors.New("can be reached from other machines, so it needs a token")

// Listener is a bound address with the token, if any, that its requests must carry.
type Listener struct {
	net.Listener
	token string
}

// Listen binds a TCP address. One that names no host, such as "8080" or ":8080", is on loopback.
// Any address beyond loopback is refused without a token.
func Listen(address, token string) (*Listener, error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	if strings.HasPrefix(address, ":") {
		address = "127.0.0.1" + address
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; give HOST:PORT or a port", err)
	}
	if token == "" && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("%s %w", address, ErrNeedsToken)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, err
	}
	return &Listener{listener, token}, nil
}

// URL returns the address to open on this machine. It holds no token.
func (l *Listener) URL() string {
	address := *l.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String()
}

// Serve answers the requests that pass [Guard] until ctx ends, and then lets those in flight finish.
func (l *Listener) Serve(ctx context.Context, handler http.Handler) error {
	server := &http.Server{
		Handler:           Guard(l.token, handler),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l.Listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

// ServeDuring serves for as long as work runs. If serving fails, work's context ends.
func (l *Listener) ServeDuring(ctx context.Context, handler http.Handler, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() {
		defer cancel()
		served <- l.Serve(ctx, handler)
	}()
	err := work(ctx)
	cancel()
	return cmp.Or(<-served, err)
}

// Guard refuses writes that a browser sends for another site. With a token, it refuses requests
// that lack it. Without one, it refuses any host name but loopback's, since another site can
// point its own name at 127.0.0.1 and so pass for the same origin.
//
// The token comes as "Authorization: Bearer TOKEN", as InfluxDB's "Authorization: Token TOKEN",
// or as the password of basic authentication, which a browser asks its user for.
func Guard(token string, next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(token))
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := sha256.Sum256([]byte(tokenOf(r)))
		switch {
		case token == "" && !namesLoopback(r.Host):
			http.Error(w, "Without a token, Buffet answers only to localhost and loopback addresses.", http.StatusForbidden)
		case token != "" && subtle.ConstantTimeCompare(got[:], want[:]) != 1:
			w.Header().Set("WWW-Authenticate", `Basic realm="Buffet: any user name, and the token as the password"`)
			http.Error(w, "Give the token as a bearer token, or as the password with any user name.", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	}))
}

func tokenOf(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") || strings.EqualFold(scheme, "Token") {
		return token
	}
	return ""
}

func namesLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}
