package live

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"runtime"
	"sync"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
)

// mqttPatience bounds a connection's start, and each write.
const mqttPatience = 10 * time.Second

func dialMQTT(ctx context.Context, broker *url.URL, config *tls.Config) (conn net.Conn, err error) {
	dialer := &net.Dialer{Timeout: mqttPatience}
	switch {
	case broker.Scheme == "ws" || broker.Scheme == "wss":
		address := *broker
		address.User = nil // the client sends it in its first packet
		conn, err = paho.NewWebsocket(address.String(), config, mqttPatience, nil, nil)
	case mqttPorts[broker.Scheme] == "8883":
		conn, err = (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", broker.Host)
	default:
		conn, err = dialer.DialContext(ctx, "tcp", broker.Host)
	}
	if err != nil {
		return nil, err
	}
	return newBufferedConn(conn), nil
}

// bufferedConn saves system calls, of which the MQTT client would make four for each message: three
// to read it and one to acknowledge it. A write that fails has the next read fail.
type bufferedConn struct {
	net.Conn
	reader           *bufio.Reader
	written, flushed chan struct{}

	mu      sync.Mutex
	waiting []byte
	closed  bool
}

func newBufferedConn(conn net.Conn) *bufferedConn {
	c := &bufferedConn{Conn: conn, reader: bufio.NewReaderSize(conn, 64<<10), written: make(chan struct{}, 1), flushed: make(chan struct{})}
	go c.flush()
	return c
}

func (c *bufferedConn) Read(into []byte) (int, error) { return c.reader.Read(into) }

func (c *bufferedConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return 0, net.ErrClosed
	}
	if c.waiting = append(c.waiting, data...); len(c.written) == 0 {
		c.written <- struct{}{}
	}
	return len(data), nil
}

func (c *bufferedConn) flush() {
	defer close(c.flushed)
	var data []byte
	for range c.written {
		runtime.Gosched() // so that the acknowledgements of one synced write share a packet
		c.mu.Lock()
		data, c.waiting = c.waiting, data[:0]
		c.mu.Unlock()
		if len(data) == 0 {
			continue
		}
		_ = c.SetWriteDeadline(time.Now().Add(mqttPatience)) // the write then fails too
		if _, err := c.Conn.Write(data); err != nil {
			// Closing would not do: the client takes that for its own doing, and notices nothing.
			_ = c.SetReadDeadline(time.Now())
			return
		}
	}
}

// Close sends what is waiting first.
func (c *bufferedConn) Close() error {
	c.mu.Lock()
	if !c.closed {
		c.closed = true
		close(c.written)
	}
	c.mu.Unlock()
	<-c.flushed
	return c.Conn.Close()
}
