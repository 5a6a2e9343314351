package input

import (
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/buffet-io/buffet/internal/input/align"
	"github.com/buffet-io/buffet/internal/input/origin"
	"github.com/buffet-io/buffet/internal/table"
)

const (
	// Input streams if its readings are out of order by up to maxDisorder steps, and it is in up to
	// maxMerged files. Otherwise it is sorted, sortRun readings at a time.
	maxDisorder = 64
	maxMerged   = 32
	sortRun     = 1 << 20
	// A pipe is watched for up to lookAhead, to learn its step and whether it ends.
	lookAhead = time.Second
	// A pipe is taken to be out of order once more than maxLate readings, and a tenth of all, are late.
	maxLate = 1000
)

// aligned yields the readings of one or more sheets as rows at a fixed step. To resume, it reads
// them again from the start and drops the rows that the feed has, so its position stays small.
type aligned struct {
	reader   *Reader
	members  []*member
	open     []*sheet
	state    *alignment
	registry registry
	aligner  *align.Aligner
	source   align.Source
	sorter   align.Sorter
	// patience is how far behind the latest reading the rows are closed.
	patience int64
	// live is set if source may wait, which it will not while live.queue has readings.
	live *readings
	// failure is what ended a pipe that was read whole, and ended what ended the source.
	failure, ended error
	latest         int64
	added, late    int64
	resetsBefore   int64
}

// newAligned starts on members. Sheet is the first one's if that is a pipe or is followed.
func (r *Reader) newAligned(members []*member, live *sheet) (*aligned, error) {
	a := &aligned{reader: r, members: members, sorter: align.Sorter{RunLength: sortRun}}
	var survey align.Survey
	var err error
	if live != nil {
		err = a.watch(live, &survey)
	} else {
		err = a.survey(&survey)
	}
	if err == nil {
		err = a.settleGrid(&survey)
	}
	if err == nil && live == nil {
		err = a.openAll(survey.Disorder)
	}
	if err != nil {
		a.close()
		return nil, err
	}
	if a.state.Rows {
		a.catchUp()
	}
	return a, nil
}

func (a *aligned) survey(all *align.Survey) error {
	for _, m := range a.members {
		if err := a.reader.survey(m); err != nil {
			return err
		}
		all.Include(&m.survey.Survey)
		for _, channel := range m.survey.channels {
			if _, err := a.registry.add(channel); err != nil {
				return err
			}
		}
	}
	return nil
}

// watch surveys the first readings of a live sheet, and keeps them to be read first.
func (a *aligned) watch(s *sheet, survey *align.Survey) error {
	a.open = []*sheet{s}
	live := newReadings(s, &a.registry)
	var first []align.Reading
	var ended error
	for start := time.Now(); ended == nil && len(first) < sortRun; {
		if survey.Ready() || len(first) > 0 && (a.reader.settings.Step > 0 || a.members[0].file.Alignment != nil) {
			if time.Since(start) > lookAhead || errors.Is(s.stream.Fill(len(s.stream.Window())+1, origin.Briefly), origin.ErrIdle) && len(s.stream.Window()) <= 1 {
				break
			}
		}
		ended = live.fill()
		for _, reading := range live.queue {
			survey.Add(reading)
		}
		first = append(first, live.queue...)
	}
	if ended != nil {
		a.sorter.RunLength = math.MaxInt
		for _, reading := range first {
			_ = a.sorter.Add(reading) // it fails only to spill
		}
		a.source, a.failure = a.sorter.Sorted(), ended
		return nil
	}
	live.queue, live.head = first, 0
	step := survey.Grid(a.reader.settings.Step).Step
	if survey.Disorder/maxDisorder > step {
		return outOfOrder(s)
	}
	a.live, a.source, a.patience = live, live.next, int64(survey.Disorder+step)
	return nil
}

func outOfOrder(s *sheet) error {
	return fmt.Errorf("%s: the readings are not in time order, and only a finished file can be sorted: save them in one, and read that without --follow", s.stream.Name)
}

// settleGrid keeps the grid that these files, or earlier ones of the feed, were aligned to.
func (a *aligned) settleGrid(survey *align.Survey) error {
	r := a.reader
	if a.state = a.members[0].file.Alignment; a.state == nil {
		a.state = &alignment{Grid: survey.Grid(r.settings.Step)}
		if a.state.Group = len(r.position.Files); r.position.Step != 0 {
			a.state.Grid = survey.Grid(r.position.Step)
		}
	}
	if step := r.settings.Step; step != 0 && step != a.state.Grid.Step {
		return fmt.Errorf("--step %s: the feed's rows are %s apart; leave --step out, or start afresh with another --feed or --out", step, a.state.Grid.Step)
	}
	r.position.Step, r.report.Step = a.state.Grid.Step, a.state.Grid.Step
	for _, m := range a.members {
		m.file.Alignment = a.state
		r.position.include(m.file)
	}
	a.aligner = align.New(a.state.Grid)
	a.addChannels()
	a.aligner.ShowAll()
	a.registry.noteNearTwins(&r.report)
	return nil
}

func (a *aligned) addChannels() {
	for _, channel := range a.registry.channels[len(a.aligner.Channels()):] {
		*a.aligner.Last(a.aligner.Channel(channel)) = a.reader.position.Memory[channel.Name]
	}
}

func (a *aligned) openAll(disorder time.Duration) error {
	sorts := disorder/maxDisorder > a.state.Grid.Step || len(a.members) > maxMerged
	var sources []align.Source
	for _, m := range a.members {
		s, err := a.reader.openSheet(m, &a.reader.report, a.reader.options.Track, false)
		if errors.Is(err, io.EOF) {
			continue
		} else if err != nil {
			return err
		}
		if source := newReadings(s, &a.registry); !sorts {
			a.open, sources = append(a.open, s), append(sources, source.next)
		} else if err := a.sortIn(source); err != nil {
			return err
		}
	}
	if a.source, a.patience = align.Merge(sources), int64(disorder); sorts {
		a.source, a.patience = a.sorter.Sorted(), 0
	}
	return nil
}

// sortIn yields nothing before a bad line: rows would lack the series below it for good.
func (a *aligned) sortIn(source *readings) error {
	s := source.sheet
	defer s.close()
	for {
		reading, err := source.next()
		if err == nil {
			if err = a.sorter.Add(reading); source.head == len(source.queue) {
				s.member.file.mark(s)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// catchUp drops the rows that the feed already has.
func (a *aligned) catchUp() {
	for {
		if a.aligner.Rows(a.reader.batchCells(), a.state.Through).Rows() > 0 {
			continue
		}
		if a.ended != nil || a.latest-a.patience > a.state.Through+int64(a.state.Grid.Step) && a.added > 0 {
			break
		}
		a.feed()
	}
	if errors.Is(a.ended, io.EOF) || a.ended == nil {
		a.reader.report.Late += max(0, a.aligner.Taken()-a.state.Taken) - a.late
	}
	a.aligner.Close(a.state.Grid.RowTime(a.state.Through) + int64(a.state.Grid.Step))
	a.resetsBefore = a.aligner.Resets()
}

// feed gives the aligner about a batch of readings, or fewer if more would mean waiting.
func (a *aligned) feed() {
	r := a.reader
	for n := 0; n < r.batchCells() && (n == 0 || a.live == nil || a.live.head < len(a.live.queue)); n++ {
		reading, err := a.source()
		if err != nil {
			if errors.Is(err, io.EOF) && a.failure != nil {
				err = a.failure
			}
			// After a failure the open rows stay open, as more of their readings may follow it.
			if a.ended = err; errors.Is(err, io.EOF) {
				a.aligner.CloseAll()
			}
			return
		}
		if reading.Channel >= len(a.aligner.Channels()) {
			a.addChannels()
		}
		if r.options.Measure {
			channel := &a.registry.channels[reading.Channel]
			r.report.measure(channel.Name, channel.Unit).add(reading.Value)
		}
		if a.added++; !a.aligner.Add(reading) {
			r.report.Late++
			if a.late++; a.live != nil && a.late > max(maxLate, a.added/10) {
				a.ended = outOfOrder(a.live.sheet)
				return
			}
		} else if reading.Time > a.latest || a.added == 1 {
			a.latest = reading.Time
			a.aligner.Close(reading.Time - a.patience)
		}
	}
}

func (a *aligned) next() (table.Batch, error) {
	for {
		if batch := a.aligner.Rows(a.reader.batchCells(), math.MaxInt64); batch.Rows() > 0 {
			a.state.Rows, a.state.Through, a.state.Taken = true, batch.Times[batch.Rows()-1], a.aligner.Taken()
			a.reader.report.Resets += a.aligner.Resets() - a.resetsBefore
			a.resetsBefore = a.aligner.Resets()
			for _, s := range a.open {
				s.member.file.mark(s)
			}
			return batch, nil
		}
		if a.ended != nil {
			a.remember()
			return table.Batch{}, a.ended
		}
		a.feed()
	}
}

// remember hands counters and held values on to the next file.
func (a *aligned) remember() {
	for c, channel := range a.aligner.Channels() {
		if channel.Counter || channel.Hold > 0 {
			a.reader.position.Memory[channel.Name] = *a.aligner.Last(c)
		}
	}
}

func (a *aligned) sheets() []*sheet { return a.open }

func (a *aligned) close() {
	for _, s := range a.open {
		s.close()
	}
	a.sorter.Close()
}
