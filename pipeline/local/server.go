package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/buffet-io/buffet/pipeline"
)

// ErrInUse says that another process is running the directory's pipeline.
var ErrInUse = errors.New("another buffet is running there")

// broker is the embedded NATS server of one directory, and the lock on that directory.
type broker struct {
	lock   *flock.Flock
	server *server.Server
	socket net.Listener
	conn   *nats.Conn
	bus    *pipeline.Bus
}

func brokerDir(dir string) string  { return filepath.Join(dir, "nats") }
func socketPath(dir string) string { return filepath.Join(brokerDir(dir), "socket") }

// startBroker waits for the lock for as long as patience allows. It opens no port.
func startBroker(ctx context.Context, dir string, patience time.Duration, log zerolog.Logger) (_ *broker, err error) {
	// Whoever can enter this directory can reach the socket in it, and so write to the feeds.
	if err := cmp.Or(os.MkdirAll(dir, 0o750), os.MkdirAll(brokerDir(dir), 0o700)); err != nil {
		return nil, err
	}
	b := &broker{lock: flock.New(filepath.Join(brokerDir(dir), "lock"))}
	defer func() {
		if err != nil {
			b.close()
		}
	}()
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := b.lock.TryLockContext(waiting, 20*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%s: %w; stop it, or choose another directory", dir, ErrInUse)
	} else if err != nil {
		return nil, err
	}
	b.server, err = server.NewServer(&server.Options{
		DontListen: true, NoSigs: true, JetStream: true, StoreDir: brokerDir(dir), SyncAlways: true,
		// Streams reserve their room against this. The feeds' quotas are what bounds the disk.
		JetStreamMaxStore: 1 << 50, JetStreamMaxMemory: 1 << 20,
		MaxPayload: 8 << 20, MaxPending: 256 << 20, WriteDeadline: time.Minute,
	})
	if err != nil {
		return nil, err
	}
	messages := &serverLog{log: log}
	b.server.SetLogger(messages, false, false)
	b.server.Start()
	if fatal := messages.fatal.Load(); fatal != nil {
		return nil, fmt.Errorf("start the embedded NATS server: %s", *fatal)
	}
	if b.conn, b.bus, err = connect(ctx, b.server, log); err != nil {
		return nil, err
	}
	b.listen(dir, log)
	return b, nil
}

func connect(ctx context.Context, to nats.InProcessConnProvider, log zerolog.Logger) (*nats.Conn, *pipeline.Bus, error) {
	conn, err := nats.Connect("", nats.InProcessServer(to), nats.Timeout(time.Minute), nats.NoReconnect())
	if err != nil {
		return nil, nil, err
	}
	bus, err := pipeline.Open(ctx, conn, pipeline.Options{Alone: true, Log: log})
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	return conn, bus, nil
}

// listen lets `buffet label` and `buffet status` reach a running pipeline through a socket in its
// directory. Not every file system or length of path allows one, and the pipeline itself needs none.
func (b *broker) listen(dir string, log zerolog.Logger) {
	_ = os.Remove(socketPath(dir)) // left by a process that was killed
	var err error
	if b.socket, err = net.Listen("unix", socketPath(dir)); err != nil {
		log.Debug().Err(err).Msg("no socket for other commands")
		return
	}
	go func() {
		for {
			client, err := b.socket.Accept()
			if err != nil {
				return
			}
			inner, err := b.server.InProcessConn()
			if err != nil {
				client.Close()
				return
			}
			go relay(client, inner)
			go relay(inner, client)
		}
	}()
}

func relay(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	to.Close()
}

// socket reaches the broker of another process.
type socket string

func (s socket) InProcessConn() (net.Conn, error) { return net.Dial("unix", string(s)) }

func (b *broker) close() {
	if b.socket != nil {
		b.socket.Close()
	}
	if b.conn != nil {
		b.conn.Close()
	}
	if b.server != nil {
		b.server.Shutdown()
		b.server.WaitForShutdown()
	}
	_ = b.lock.Unlock()
}

// serverLog passes on the server's errors, and keeps the one that stopped it from starting.
type serverLog struct {
	log   zerolog.Logger
	fatal atomic.Pointer[string]
}

func (l *serverLog) Fatalf(format string, v ...any) { l.fatal.Store(new(fmt.Sprintf(format, v...))) }
func (l *serverLog) Errorf(format string, v ...any) { l.log.Error().Msgf("NATS: "+format, v...) }
func (l *serverLog) Warnf(format string, v ...any)  { l.log.Debug().Msgf("NATS: "+format, v...) }
func (*serverLog) Noticef(string, ...any)           {}
func (*serverLog) Debugf(string, ...any)            {}
func (*serverLog) Tracef(string, ...any)            {}
