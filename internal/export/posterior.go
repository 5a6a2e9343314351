package export

import (
	"context"
	"slices"
	"strconv"

	"github.com/buffet-io/buffet/internal/frame"
	"github.com/buffet-io/buffet/internal/store"
)

// draws is a long table, with one line for each value of each draw. Chain, draw and variable
// identify a line; parameter, source and channel are the variable's parts, for filtering.
func draws(s source) tabular {
	f := slices.Concat(columns(frame.Int, "chain", "draw", "rows"),
		columns(frame.Text, "variable", "parameter", "source", "channel"), columns(frame.Float64, "value"))
	return tabular{f, func(ctx context.Context, emit func() error) error {
		return s.store.EachDraw(ctx, s.Name, func(d store.ChainDraw) error {
			f.Reset()
			loadDraw(f, d)
			return emit()
		})
	}}
}

func loadDraw(f frame.Frame, d store.ChainDraw) {
	add := func(parameter, source, channel string, value float64) {
		variable := parameter
		switch {
		case source != "" && channel != "":
			variable += "[" + source + "," + channel + "]"
		case source != "" || channel != "":
			variable += "[" + source + channel + "]"
		}
		line(f).ints(d.Chain, d.Number, d.Rows).texts(variable, parameter, source, channel).floats(value)
	}
	byChannel := func(parameter, source string, values []float64) {
		for i, value := range values {
			add(parameter, source, d.Channels[i], value)
		}
	}
	add("log_joint", "", "", d.LogJoint)
	add("features", "", "", float64(len(d.IDs)))
	if d.Alpha != 0 {
		add("alpha", "", "", d.Alpha)
	}
	byChannel("centre", "", d.Centre)
	byChannel("scale", "", d.Scale)
	byChannel("mu", "", d.Mean)
	byChannel("psi", "", d.Psi)
	unestablished := 0
	for k, id := range d.IDs {
		source := strconv.Itoa(id)
		if id == 0 {
			unestablished++
			source = "new" + strconv.Itoa(unestablished)
		}
		if k < len(d.Lambda) {
			add("lambda", source, "", d.Lambda[k])
		}
		if k < len(d.Weight) {
			add("p", source, "", d.Weight[k])
		}
		byChannel("G", source, d.G.RawRowView(k))
	}
}

func diagnostics(s source) tabular {
	f := slices.Concat(columns(frame.Text, "variable"), columns(frame.Float64, "mean", "sd", "r_hat", "ess_bulk", "ess_tail"))
	return tabular{f, func(ctx context.Context, emit func() error) error {
		report, err := s.store.FitReport(ctx, s.Name)
		if err != nil {
			return err
		}
		for _, d := range report.Diagnostics {
			line(f).texts(d.Name).floats(d.Mean, d.SD, d.RHat, d.BulkESS, d.TailESS)
		}
		return emit()
	}}
}

// loadings is the model as a table, with one line for each source and channel.
func loadings(s source) tabular {
	f := slices.Concat(columns(frame.Int, "source"), columns(frame.Text, "name", "channel", "unit"),
		columns(frame.Float64, "loading", "loading_sd", "activity", "explained"))
	return tabular{f, func(ctx context.Context, emit func() error) error {
		summary, err := s.store.Model(ctx, s.Name)
		if err != nil {
			return err
		}
		model := store.NewModelJSON(s.Name, summary, s.Units)
		for _, source := range model.Sources {
			for i, channel := range model.Channels {
				line(f).ints(int64(source.ID)).texts(source.Name, channel.Name, channel.Unit).
					floats(source.Loading[i], source.LoadingSD[i], source.Activity, source.Explained)
			}
		}
		return emit()
	}}
}
