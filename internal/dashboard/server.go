package dashboard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/buffet-io/buffet/internal/chart"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
)

const (
	apiPrefix    = "/api/v1"
	defaultWidth = 1100
	// Charts need inline styles and images. No inline script runs, and nothing is loaded from elsewhere.
	contentPolicy = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; " +
		"img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Handler serves the pages and the API. It checks no token and no origin: serve it through package access.
func (d Dashboard) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/", http.FileServerFS(files))
	mux.HandleFunc("GET /{$}", d.serveFeeds)
	mux.HandleFunc("GET "+apiPrefix+"/feeds", d.serveFeeds)
	for _, prefix := range []string{"", apiPrefix} {
		mux.HandleFunc("GET "+prefix+"/feeds/{feed}", d.serveView)
		mux.HandleFunc("GET "+prefix+"/feeds/{feed}/{kind}/{number}", d.serveView)
	}
	mux.HandleFunc("POST "+apiPrefix+"/feeds/{feed}/labels", d.serveLabel)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func isAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, apiPrefix) }

// setting takes the charts' width from the page's script, which sends it with each update and keeps it in a cookie.
func (d Dashboard) setting(r *http.Request) setting {
	s := setting{Width: defaultWidth, CanLabel: d.Label != nil, Range: url.Values{}}
	asked := r.Header.Get("Buffet-Width")
	if cookie, err := r.Cookie("buffet-width"); err == nil {
		asked = cmp.Or(asked, cookie.Value)
	}
	if width, err := strconv.Atoi(asked); err == nil {
		s.Width = max(280, min(width, 2400))
	}
	for _, name := range []string{"from", "to", "last"} {
		if value := r.URL.Query().Get(name); value != "" {
			s.Range.Set(name, value)
		}
	}
	if d.Note != nil {
		s.Note = d.Note()
	}
	return s
}

func (d Dashboard) serveFeeds(w http.ResponseWriter, r *http.Request) {
	view, err := d.feeds(r.Context())
	respond(w, r, page{d.setting(r), "feeds", "Feeds", "", view}, err)
}

func (d Dashboard) serveView(w http.ResponseWriter, r *http.Request) {
	p := page{setting: d.setting(r), Feed: r.PathValue("feed")}
	// Drawing is the costly part, and a page that is left open asks for it every second.
	if feed, err := d.Store.Feed(r.Context(), p.Feed); err == nil && !isAPI(r) {
		tag := d.versionTag(feed, p.setting)
		if w.Header().Set("ETag", tag); r.Header.Get("If-None-Match") == tag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
	}
	err := d.load(r, &p)
	respond(w, r, p, err)
}

// versionTag changes whenever a feed's pages do.
func (d Dashboard) versionTag(feed store.Feed, s setting) string {
	hash := fnv.New64a()
	_ = json.NewEncoder(hash).Encode(d.statuses(feed)) // all of it can be encoded
	fmt.Fprint(hash, s.Width, s.Note)
	return fmt.Sprintf(`"%x"`, hash.Sum64())
}

func (d Dashboard) load(r *http.Request, p *page) error {
	bins := chart.Bins(p.Width)
	if text := r.URL.Query().Get("bins"); text != "" {
		if bins, _ = strconv.Atoi(text); bins < 1 || bins > 10_000 {
			return fmt.Errorf("%w: bins must be 1 to 10000", errBadRequest)
		}
	}
	q, err := d.query(r.Context(), p.Feed, bins)
	if err != nil {
		return err
	}
	if q.chooseSpan(p.Range); q.err != nil {
		return q.err
	}
	kind := strings.TrimSuffix(r.PathValue("kind"), "s")
	number, err := strconv.ParseUint(cmp.Or(r.PathValue("number"), "0"), 10, 53)
	if err != nil {
		return fmt.Errorf("%s %q %w", kind, r.PathValue("number"), store.ErrNotFound)
	}
	p.fill(q, cmp.Or(kind, "feed"), int(number))
	return q.err
}

func respond(w http.ResponseWriter, r *http.Request, p page, err error) {
	var body bytes.Buffer
	status := http.StatusOK
	if err == nil {
		err = p.encode(&body, isAPI(r))
	}
	if err != nil {
		switch body.Reset(); {
		case errors.Is(err, store.ErrNotFound):
			status = http.StatusNotFound
		case errors.Is(err, errBadRequest):
			status = http.StatusBadRequest
		default:
			status = http.StatusInternalServerError
		}
		w.Header().Del("ETag")
		p.Template, p.Title, p.View = "error", http.StatusText(status), errorView{strings.TrimPrefix(err.Error(), errBadRequest.Error()+": ")}
		_ = p.encode(&body, isAPI(r)) // the status still tells
	}
	if w.Header().Set("Content-Type", "text/html; charset=utf-8"); isAPI(r) {
		w.Header().Set("Content-Type", "application/json")
	}
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // only a client that has gone makes it fail
}

type errorView struct {
	Error string `json:"error"`
}

func (p page) encode(body *bytes.Buffer, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(body).Encode(p.View)
	}
	return templates.ExecuteTemplate(body, "page", p)
}

type labelRequest struct {
	Source   int    `json:"source,omitempty"`
	AlarmRow int64  `json:"alarm_row,omitempty"`
	Name     string `json:"name"`
	Fault    bool   `json:"fault"`
}

func (d Dashboard) serveLabel(w http.ResponseWriter, r *http.Request) {
	var label labelRequest
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&label)
	if err != nil {
		err = fmt.Errorf("%w: %w", errBadRequest, err)
	} else {
		err = d.label(r, label)
	}
	respond(w, r, page{View: label}, err)
}

// label checks here what it can, since a label that the model refuses later would fail unseen.
func (d Dashboard) label(r *http.Request, label labelRequest) error {
	q, err := d.query(r.Context(), r.PathValue("feed"), 1)
	name := strings.TrimSpace(label.Name)
	switch {
	case err != nil:
		return err
	case d.Label == nil || q.view.Fitted:
		return fmt.Errorf("%w: these results cannot be labelled from here", errBadRequest)
	case name == "":
		return fmt.Errorf("%w: a label needs a name", errBadRequest)
	case (label.Source > 0) == (label.AlarmRow > 0):
		return fmt.Errorf("%w: give either source or alarm_row", errBadRequest)
	case label.AlarmRow > 0:
		q.alarm(int(label.AlarmRow))
	case !q.source(label.Source).Current:
		q.fail(fmt.Errorf("%w: source %d is not in the current model", errBadRequest, label.Source))
	}
	if q.err != nil {
		return q.err
	}
	return d.Label(r.Context(), q.view.Name, online.Label{Source: label.Source, AlarmRow: label.AlarmRow, Name: name, Fault: label.Fault || label.AlarmRow > 0})
}
