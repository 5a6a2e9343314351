package dashboard

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/buffet-io/buffet/internal/store"
)

// query reads one feed for one request. It keeps its first error, so that reads can follow one another unchecked.
type query struct {
	ctx    context.Context
	store  *store.Store
	view   *store.View
	status feedsView // of this feed alone
	model  store.ModelJSON
	bins   int
	span   store.Span
	step   int64
	err    error
}

func (d Dashboard) query(ctx context.Context, feed string, bins int) (*query, error) {
	view, err := d.Store.View(ctx, feed)
	if err != nil {
		return nil, err
	}
	summary, err := d.Store.Model(ctx, feed)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	q := &query{ctx: ctx, store: d.Store, view: view, status: d.statuses(view.Feed), bins: bins}
	q.model = store.NewModelJSON(feed, summary, view.Units)
	q.setSpan(store.AllRows)
	return q, nil
}

func (q *query) fail(err error) {
	if q.err == nil {
		q.err = err
	}
}

// setSpan chooses the rows that are shown: always at least one, even if it has not come yet.
func (q *query) setSpan(span store.Span) {
	q.span.To = max(1, min(span.To, q.view.Rows))
	q.span.From = max(0, min(span.From, q.span.To-1))
	q.step = q.view.Step(q.span, q.bins)
}

// chooseSpan reads the parameters from and to, each a row or a time, or last, a number of rows or a duration.
func (q *query) chooseSpan(parameters url.Values) {
	span := store.Span{From: q.rowOf(parameters.Get("from"), 0), To: q.rowOf(parameters.Get("to"), math.MaxInt64)}
	if last := parameters.Get("last"); last != "" {
		if rows, err := strconv.ParseInt(last, 10, 64); err == nil && rows > 0 {
			span.From = q.view.Rows - rows
		} else if length, err := time.ParseDuration(last); err == nil && length > 0 {
			span.From = q.rowAt(q.view.LastTime - store.Time(length))
		} else {
			q.fail(fmt.Errorf("%w: %q is neither a number of rows nor a duration such as 24h", errBadRequest, last))
		}
	}
	if span.From >= span.To {
		q.fail(fmt.Errorf("%w: no rows lie between that start and end", errBadRequest))
	}
	q.setSpan(span)
}

var timeLayouts = []string{time.RFC3339Nano, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

func (q *query) rowOf(text string, absent int64) int64 {
	if text = strings.TrimSpace(text); text == "" {
		return absent
	}
	if row, err := strconv.ParseInt(strings.ReplaceAll(text, ",", ""), 10, 64); err == nil {
		return row
	}
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return q.rowAt(store.Time(at.Sub(time.Unix(0, 0)))) // unlike UnixNano, Sub saturates
		}
	}
	q.fail(fmt.Errorf("%w: %q is neither a row number nor a time such as 2026-01-05 14:30", errBadRequest, text))
	return absent
}

func (q *query) rowAt(at store.Time) int64 {
	if q.view.LastTime == store.NoTime {
		q.fail(fmt.Errorf("%w: this feed's rows have no times, so choose them by number", errBadRequest))
	}
	row, err := q.view.RowAt(q.ctx, at)
	q.fail(err)
	return row
}

func (q *query) outline(quantity store.Quantity, item int) store.Outline {
	outline, err := q.view.Outline(q.ctx, quantity, item, q.span, q.step)
	q.fail(err)
	return outline
}

// spreads returns each channel's standard deviation under the model, which puts loadings in different units on one scale.
func spreads(model store.ModelJSON) []float64 {
	spreads := make([]float64, len(model.Channels))
	for i, channel := range model.Channels {
		spread := channel.NoiseSD
		for _, source := range model.Sources {
			spread = math.Hypot(spread, source.Loading[i]*math.Sqrt(source.Activity))
		}
		if spreads[i] = spread; spread == 0 {
			spreads[i] = 1
		}
	}
	return spreads
}
