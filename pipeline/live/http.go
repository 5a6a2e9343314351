package live

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/semaphore"

	"github.com/buffet-io/buffet/internal/input"
)

const (
	// storeTime is how long a request may wait for its readings to be durable. Telegraf gives up after 5 seconds.
	storeTime = 4 * time.Second
	// bodies is how many of the largest messages may be in memory at once.
	bodies = 16
)

var precisions = map[string]time.Duration{
	"": time.Nanosecond, "n": time.Nanosecond, "ns": time.Nanosecond, "nanosecond": time.Nanosecond,
	"u": time.Microsecond, "us": time.Microsecond, "µs": time.Microsecond, "microsecond": time.Microsecond,
	"ms": time.Millisecond, "millisecond": time.Millisecond, "s": time.Second, "second": time.Second, "m": time.Minute, "h": time.Hour, "auto": 0,
}

func (d *door) routes() http.Handler {
	memory := semaphore.NewWeighted(bodies * int64(d.options.MaxBytes))
	routes := http.NewServeMux()
	plain := func(w http.ResponseWriter, r *http.Request) {
		d.post(w, r, memory, message{Message: input.Message{Name: r.PathValue("channel")}, feed: r.PathValue("feed")}, "auto")
	}
	routes.HandleFunc("POST /{$}", plain)
	routes.HandleFunc("POST /feeds/{feed}", plain)
	routes.HandleFunc("POST /feeds/{feed}/{channel...}", plain)

	influx := func(bucket, precision string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			d.post(w, r, memory, message{feed: cmp.Or(d.options.Feed, r.URL.Query().Get(bucket))}, precision)
		}
	}
	routes.Handle("POST /write", influx("db", "ns"))
	routes.Handle("POST /api/v2/write", influx("bucket", "ns"))
	routes.Handle("POST /api/v3/write_lp", influx("db", "auto"))
	routes.HandleFunc("GET /ping", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	routes.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]string{"name": "buffet", "status": "pass"})
	})
	// Telegraf's output for InfluxDB 1 creates its database before it writes.
	routes.HandleFunc("POST /query", func(w http.ResponseWriter, r *http.Request) {
		if query := r.FormValue("q"); !bytes.HasPrefix(bytes.ToUpper([]byte(query)), []byte("CREATE DATABASE")) {
			fail(w, http.StatusBadRequest, "Buffet takes writes, and answers no queries")
			return
		}
		reply(w, http.StatusOK, map[string][]struct{}{"results": {{}}})
	})
	return routes
}

func (d *door) post(w http.ResponseWriter, r *http.Request, memory *semaphore.Weighted, m message, precision string) {
	var known bool
	precision = cmp.Or(r.URL.Query().Get("precision"), precision)
	m.topic = r.URL.Path
	m.Precision, known = precisions[precision]
	encoding, size := cmp.Or(r.Header.Get("Content-Encoding"), "identity"), r.ContentLength
	switch {
	case !known:
		fail(w, http.StatusBadRequest, fmt.Sprintf("the precision %q is not one of ns, us, ms and s", precision))
		return
	case encoding != "identity" && encoding != "gzip":
		fail(w, http.StatusUnsupportedMediaType, "the Content-Encoding must be gzip, or none")
		return
	case size > int64(d.options.MaxBytes):
		fail(w, http.StatusRequestEntityTooLarge, d.tooLarge())
		return
	case !d.limiter.Allow():
		fail(w, http.StatusTooManyRequests, "more messages a second than the limit; see --max-rate")
		return
	case size < 0 || encoding == "gzip":
		size = int64(d.options.MaxBytes)
	}
	admitting, cancel := context.WithTimeout(r.Context(), storeTime)
	defer cancel()
	if d.spool.stuck.Load() || memory.Acquire(admitting, size) != nil {
		fail(w, http.StatusServiceUnavailable, "there is no room for readings now; send them again")
		return
	}
	defer memory.Release(size)
	var err error
	if m.Payload, err = d.body(w, r, encoding); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			fail(w, http.StatusRequestEntityTooLarge, d.tooLarge())
		} else {
			fail(w, http.StatusBadRequest, "cannot read the body: "+err.Error())
		}
		return
	}
	if len(m.Payload) == 0 { // no readings, and nothing wrong
		w.WriteHeader(http.StatusNoContent)
		return
	}
	packed := d.pack(m)
	storing, cancel := context.WithTimeout(r.Context(), storeTime)
	defer cancel()
	switch {
	case d.spool.store(storing, packed) != nil:
		fail(w, http.StatusServiceUnavailable, "the readings could not be stored in time; send them again")
	case len(packed.aside) == 0:
		w.WriteHeader(http.StatusNoContent)
	case len(packed.parts) > 0: // InfluxDB's words, by which its clients know not to send the rest again
		fail(w, http.StatusBadRequest, "partial write: "+packed.aside[0].Detail)
	default:
		fail(w, http.StatusBadRequest, "unable to parse: "+packed.aside[0].Detail)
	}
}

func (d *door) body(w http.ResponseWriter, r *http.Request, encoding string) ([]byte, error) {
	body := http.MaxBytesReader(w, r.Body, int64(d.options.MaxBytes))
	if encoding == "gzip" {
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return nil, err
		}
		body = http.MaxBytesReader(w, unzipped, int64(d.options.MaxBytes))
	}
	return io.ReadAll(body)
}

// fail answers in a form that the clients of every version of InfluxDB can read.
func fail(w http.ResponseWriter, status int, reason string) {
	code := map[int]string{
		http.StatusRequestEntityTooLarge: "request too large", http.StatusTooManyRequests: "too many requests", http.StatusServiceUnavailable: "unavailable",
	}[status]
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	reply(w, status, map[string]string{"code": cmp.Or(code, "invalid"), "message": reason, "error": reason})
}

func reply[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}
