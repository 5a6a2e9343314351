package pipeline

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

// NewWorker returns the infer stage, which shares the feeds with the other workers. The name is for people.
func (b *Bus) NewWorker(name string) *Stage {
	stage := b.newStage(workerRole, name)
	stage.serve = func(ctx context.Context, duty *duty) error {
		job := &inference{bus: b, duty: duty}
		return job.run(ctx)
	}
	return stage
}

// A checkpoint is taken when the log since the last one passes any of these. They bound the log's
// size, and the time that a replay takes.
const (
	checkpointBytes   = DefaultQuota / 4
	checkpointEntries = 256
	checkpointWork    = time.Second
)

// outputBytes is how much of the log one output answers before it is sent.
const outputBytes = 256 << 10

// inference is one worker's hold on one feed. Any error ends it, and its state goes with it.
type inference struct {
	bus         *Bus
	duty        *duty
	model       *model
	log         *follower
	results     *tail
	checkpoints *tail
	head        schema.OutputHead // of the last output

	channelsSent int
	postedAt     time.Time
	postedRows   int64
	unsaved      backlog
}

// backlog measures what a replay would have to do.
type backlog struct {
	bytes, entries int
	work           time.Duration
}

// workspace is the memory for one output. Feeds take turns with it, so an idle one holds none.
type workspace struct{ scratch, results online.Results }

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (j *inference) run(ctx context.Context) error {
	if err := j.duty.turn(ctx, j.claim); err != nil {
		return err
	}
	defer j.log.close()
	for {
		j.duty.report(j.head.Rows, j.head.Entry.Last, !j.log.fresh && j.log.idle())
		limit := longestPoll
		if j.postedRows != j.head.Rows {
			limit = max(j.postInterval()-time.Since(j.postedAt), shortestPoll)
		}
		if err := j.log.await(ctx, limit); err != nil {
			return err
		}
		if err := j.duty.turn(ctx, j.step); err != nil {
			return err
		}
	}
}

// lastOutput returns a zero head if the feed has no output.
func (b *Bus) lastOutput(ctx context.Context, feed string) (*tail, schema.OutputHead, error) {
	tail, last, err := b.chain(resultStream, feed).end(ctx)
	if err != nil || last.data == nil {
		return tail, schema.OutputHead{}, err
	}
	head, err := schema.DecodeOutputHead(last.data)
	return tail, head, err
}

// claim fences the feed's last worker, and then brings the model to where that one stopped.
func (j *inference) claim(ctx context.Context) (err error) {
	feed := j.duty.feed
	if j.results, j.head, err = j.bus.lastOutput(ctx, feed); err != nil {
		return err
	}
	j.head.Worker = j.duty.stage.name
	if err := j.publish(ctx, j.nextOutput()); err != nil {
		return fmt.Errorf("claim: %w", err)
	}
	if j.model, err = j.bus.loadModel(ctx, feed, j.head.Checkpoint); err != nil {
		return err
	}
	log := j.bus.chain(logStream, feed).after(j.head.Checkpoint.Entry.Last)
	if err := j.replay(ctx, log); err != nil {
		return err
	}
	// Feeds that start together should not all take their checkpoints together.
	j.unsaved.entries += rand.N(checkpointEntries / 2)
	j.log, err = log.follow()
	return err
}

func (b *Bus) loadModel(ctx context.Context, feed string, pointer schema.CheckpointPointer) (*model, error) {
	if pointer.At.First == 0 {
		return &model{}, nil
	}
	saved, err := b.chain(checkpointStream, feed).from(pointer.At.First).next(ctx)
	if err != nil {
		return nil, fmt.Errorf("load the checkpoint: %w", err)
	}
	checkpoint, err := schema.DecodeCheckpoint(saved.data)
	if err != nil {
		return nil, fmt.Errorf("load the checkpoint: %w", err)
	}
	return restoreModel(checkpoint, pointer.Digest)
}

// replay applies, without publishing, the entries between the checkpoint and the last output.
func (j *inference) replay(ctx context.Context, log *cursor) error {
	var scratch online.Results
	for last := j.head.Checkpoint.Entry.Last; last < j.head.Entry.Last; {
		entry, err := log.next(ctx)
		if err != nil {
			return err
		}
		if _, err := j.apply(entry, &schema.Output{}, &scratch); err != nil {
			return err
		}
		last = entry.Last
	}
	if j.model.digest == j.head.Digest {
		return nil
	}
	j.bus.log.Warn().Str("feed", j.duty.feed).Msg("the replay differs from what was published, which stands")
	j.model.digest = j.head.Digest
	out := j.nextOutput()
	out.Results.Events = []online.Event{{Row: j.head.Rows, Kind: schema.ReplayDiffered}}
	return j.saveAndPublish(ctx, out)
}

func (j *inference) nextOutput() *schema.Output {
	out := &schema.Output{OutputHead: j.head}
	out.After = j.head.Entry.Last
	return out
}

func (j *inference) apply(r record, out *schema.Output, scratch *online.Results) (*schema.Entry, error) {
	start := time.Now()
	entry, err := r.asEntry()
	if err != nil {
		return nil, err
	}
	if err := j.model.apply(entry, out, scratch); err != nil {
		return nil, fmt.Errorf("row %d: %w", entry.FirstRow, err)
	}
	out.Entry = r.Span
	j.unsaved = backlog{j.unsaved.bytes + r.size, j.unsaved.entries + 1, j.unsaved.work + time.Since(start)}
	return entry, nil
}

// step answers the entries that are waiting with one output, so a worker that falls behind writes less often.
func (j *inference) step(ctx context.Context) error {
	if err := j.log.poll(ctx); err != nil {
		return err
	}
	space := workspaces.Get().(*workspace)
	defer workspaces.Put(space)
	out, r := j.nextOutput(), &space.results
	out.Results = online.Results{Score: r.Score[:0], Alarm: r.Alarm[:0], TopChannel: r.TopChannel[:0], Activations: r.Activations[:0], Fills: r.Fills[:0]}
	if err := j.answer(out, &space.scratch); err != nil {
		return err
	}
	*r = out.Results
	answered, pressed := out.Entry != j.head.Entry, j.log.pressed.Swap(false)
	if j.model.engine == nil {
		return nil
	}
	// A checkpoint goes with every new or lost source, so no replay has to give out a published id again.
	changed := answered && (out.End || slices.ContainsFunc(r.Events, restructures) || out.LabelsTaken != j.head.LabelsTaken)
	if changed || out.Rows != j.postedRows && time.Since(j.postedAt) >= j.postInterval() {
		j.model.post(nil, out)
	}
	if len(out.Posteriors) > 0 {
		j.postedAt, j.postedRows = time.Now(), out.Posteriors[len(out.Posteriors)-1].Summary.Rows
	}
	if channels := j.model.engine.Channels(); answered && len(channels) != j.channelsSent {
		out.Channels, j.channelsSent = channels, len(channels)
	}
	due := j.unsaved.bytes >= checkpointBytes || j.unsaved.entries >= checkpointEntries || j.unsaved.work >= checkpointWork
	switch {
	case out.Checkpoint.Entry != out.Entry && (changed || due || pressed):
		return j.saveAndPublish(ctx, out)
	case answered || len(out.Posteriors) > 0:
		return j.publish(ctx, out)
	}
	return nil
}

func (j *inference) answer(out *schema.Output, scratch *online.Results) error {
	for size := 0; size < outputBytes; {
		r, ok := j.log.pop()
		if !ok {
			break
		}
		entry, err := j.apply(r, out, scratch)
		if err != nil {
			return err
		}
		// An event after the last row takes that row's time, so no later row may share its output.
		if size += r.size; entry.Label != nil || len(entry.Notices) > 0 || entry.End {
			break
		}
	}
	return nil
}

// postInterval is how stale the latest summary may get. It grows with the feeds, so that a worker sends at most 25 a second.
func (j *inference) postInterval() time.Duration {
	return max(time.Second, time.Duration(j.duty.stage.load.Load())*40*time.Millisecond)
}

func (j *inference) publish(ctx context.Context, out *schema.Output) error {
	if _, err := appendTo(ctx, j.results, out.Append); err != nil {
		return err
	}
	j.head = out.OutputHead
	j.bus.Metrics.inferred(j.duty.feed, out)
	return nil
}

// saveAndPublish uploads a checkpoint, which counts once the output that points to it is on the chain.
func (j *inference) saveAndPublish(ctx context.Context, out *schema.Output) (err error) {
	if j.checkpoints == nil {
		if j.checkpoints, _, err = j.bus.chain(checkpointStream, j.duty.feed).end(ctx); err != nil {
			return err
		}
	}
	checkpoint, err := j.model.checkpoint()
	if err != nil {
		return err
	}
	at, err := appendTo(ctx, j.checkpoints, checkpoint.Append)
	if err != nil {
		return err
	}
	out.Checkpoint, j.unsaved = schema.CheckpointPointer{At: at, Entry: out.Entry, Digest: j.model.digest}, backlog{}
	if err := j.publish(ctx, out); err != nil {
		return err
	}
	return j.checkpoints.trim(ctx, at.First)
}

// State returns the engine's state and settings where a feed's input last ended, for another feed to start from.
func (b *Bus) State(ctx context.Context, feed string) ([]byte, schema.Settings, error) {
	_, last, err := b.lastEntry(ctx, feed)
	if err != nil {
		return nil, schema.Settings{}, err
	}
	_, head, err := b.lastOutput(ctx, feed)
	if err != nil {
		return nil, last.Settings, err
	}
	m, err := b.loadModel(ctx, feed, head.Checkpoint)
	if err != nil {
		return nil, last.Settings, err
	}
	if m.engine == nil {
		return nil, last.Settings, fmt.Errorf("feed %s has no saved model yet", feed)
	}
	state, err := m.engine.MarshalBinary()
	return state, last.Settings, err
}
