// Package demo feeds the simulated plant to a pipeline, and tells a newcomer what to look at.
// It knows when the plant's fault comes, but all that it says of Buffet it reads from the store.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/pipeline"
)

// Feed is the plant's feed.
const Feed = "plant"

// lastRow stops the plant, so that a demo that is left running fills no disk.
const lastRow = 200_000

// Story is one showing of the demo.
type Story struct {
	bus     *pipeline.Bus
	results *store.Store
	out     io.Writer
	plant   *simulate.Plant
	fault   store.Span // its first spell
	line    atomic.Pointer[string]
}

// NewStory returns a story that writes each of its lines to out.
func NewStory(bus *pipeline.Bus, results *store.Store, out io.Writer) *Story {
	s := &Story{bus: bus, results: results, out: out, plant: simulate.NewPlant(simulate.PlantConfig{})}
	config := s.plant.Config()
	s.fault = store.Span{From: config.FaultStart, To: config.FaultStart + config.FaultRows}
	s.line.Store(new(string))
	return s
}

// Line returns the latest line. It may be called while the story plays.
func (s *Story) Line() string { return *s.line.Load() }

func (s *Story) say(line string) {
	s.line.Store(&line)
	fmt.Fprintln(s.out, line)
}

// A scene returns its line once the stored results bear it out, and until then nothing.
type scene func(context.Context) (string, error)

// Play runs the plant at so many rows a second, and returns only when ctx ends or something fails.
func (s *Story) Play(ctx context.Context, rate float64) error {
	writer, err := s.bus.Writer(ctx, Feed, pipeline.WriterOptions{})
	if err != nil {
		return err
	}
	defer writer.Close()
	scenes := []scene{s.sourcesFound, s.alarmRaised, s.sourceAdded}
	emit := func(rows simulate.PlantRows) (err error) {
		scenes, err = s.tell(ctx, scenes)
		return errors.Join(err, writer.Append(ctx, pipeline.Rows{Readings: rows.Batch}))
	}
	s.say("This is a simulated cooling-water plant, with a row for each minute. Buffet has been told nothing about it.")
	// The plant waits for the label, so that even a slow machine names the fault before it returns.
	labelRow := s.fault.From + s.plant.Config().FaultEvery*3/5
	if err := s.plant.Pace(ctx, labelRow, rate, emit); err != nil {
		return err
	}
	if err := s.awaitRows(ctx, labelRow); err != nil {
		return err
	}
	if _, err := s.tell(ctx, scenes); err != nil {
		return err
	}
	if err := s.nameFault(ctx); err != nil {
		return err
	}
	scenes = []scene{s.faultRecognised}
	if err := s.plant.Pace(ctx, lastRow, rate, emit); err != nil {
		return err
	}
	s.say("The plant has stopped. Its results stay here until you end the demo.")
	<-ctx.Done()
	return nil
}

// tell says the scenes that have come true, in order, and returns the rest.
func (s *Story) tell(ctx context.Context, scenes []scene) ([]scene, error) {
	for ; len(scenes) > 0; scenes = scenes[1:] {
		line, err := scenes[0](ctx)
		if errors.Is(err, store.ErrNotFound) {
			return scenes, nil
		} else if err != nil || line == "" {
			return scenes, err
		}
		s.say(line)
	}
	return nil, nil
}

func (s *Story) awaitRows(ctx context.Context, rows int64) error {
	for {
		feed, err := s.results.Feed(ctx, Feed)
		if feed.Rows >= rows || err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (s *Story) sourcesFound(ctx context.Context) (string, error) {
	summary, err := s.results.Model(ctx, Feed)
	if len(summary.Sources) == 0 {
		return "", err
	}
	return "Buffet is finding the plant's sources: the pieces of equipment that switch on and off, each moving several channels. " +
		"A fault is on its way.", nil
}

// firstAlarm returns the highest alarm of the fault's first spell.
func (s *Story) firstAlarm(ctx context.Context) (highest store.Alarm, err error) {
	alarms, err := s.results.Alarms(ctx, Feed, s.fault, int(s.fault.Rows()))
	for _, alarm := range alarms {
		if alarm.Score > highest.Score {
			highest = alarm
		}
	}
	return highest, err
}

func (s *Story) alarmRaised(ctx context.Context) (string, error) {
	alarm, err := s.firstAlarm(ctx)
	if len(alarm.Blame) == 0 {
		return "", err
	}
	return fmt.Sprintf("A pump's bearing has begun to wear. Buffet raised an alarm, and blames %s.", alarm.Blame[0].Channel), nil
}

// faultSource returns the source that Buffet has learned for the fault, or [store.ErrNotFound].
func (s *Story) faultSource(ctx context.Context) (online.Source, error) {
	summary, err := s.results.Model(ctx, Feed)
	if err != nil {
		return online.Source{}, err
	}
	var loadings [][]float64
	for _, source := range summary.Sources {
		loadings = append(loadings, source.Loading)
	}
	cosines, partners := s.plant.Truth().Match(loadings)
	if fault := len(cosines) - 1; cosines[fault] > 0.9 {
		return summary.Sources[partners[fault]], nil
	}
	return online.Source{}, store.ErrNotFound
}

func (s *Story) sourceAdded(ctx context.Context) (string, error) {
	source, err := s.faultSource(ctx)
	return fmt.Sprintf("Buffet has added source %d for what it saw. Open that source and mark it as a fault, or the demo soon will.", source.ID), err
}

// nameFault does what an engineer would, unless the viewer already has.
func (s *Story) nameFault(ctx context.Context) error {
	label, what := online.Label{Name: simulate.FaultName, Fault: true}, "that alarm"
	source, err := s.faultSource(ctx)
	if errors.Is(err, store.ErrNotFound) {
		var alarm store.Alarm
		alarm, err = s.firstAlarm(ctx)
		label.AlarmRow = alarm.Start
	} else {
		label.Source, label.Name, what = source.ID, cmp.Or(source.Name, label.Name), fmt.Sprintf("source %d", source.ID)
	}
	if err == nil && !source.Fault {
		err = s.bus.Label(ctx, Feed, label)
	}
	if err == nil {
		s.say(fmt.Sprintf("The fault has gone for now, and %s is marked as the fault “%s”. Watch for its return.", what, label.Name))
	}
	return err
}

func (s *Story) faultRecognised(ctx context.Context) (string, error) {
	later := store.Span{From: s.fault.From + s.plant.Config().FaultEvery, To: lastRow}
	alarms, err := s.results.Alarms(ctx, Feed, later, 10)
	i := slices.IndexFunc(alarms, func(alarm store.Alarm) bool { return alarm.Name != "" })
	if i < 0 {
		return "", err
	}
	return fmt.Sprintf("The fault came back, and Buffet raised the alarm by name: “%s”. Click any source, alarm or channel to look closer.", alarms[i].Name), nil
}
