package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/buffet-io/buffet/online"
)

// State says in a word or two how a feed is doing.
type State string

// The states, of which a feed has the first that applies.
const (
	Failing   State = "failing"
	NoWorker  State = "no worker"
	NoSink    State = "no sink"
	WarmingUp State = "warming up"
	InAlarm   State = "in alarm"
	Ended     State = "ended" // its input has stopped, and all of it has reached the sink
	Running   State = "running"
)

// FeedStatus is how one feed stands.
type FeedStatus struct {
	Feed   string `json:"feed"`
	State  State  `json:"state"`
	Worker string `json:"worker"`
	Sink   string `json:"sink"`
	// Rows counts the rows in the log, and Scored those with results. Lag is how many have yet to reach the sink.
	Rows    int64  `json:"rows"`
	Scored  int64  `json:"scored"`
	Lag     int64  `json:"lag"`
	Sources int    `json:"sources"`
	Error   string `json:"error,omitempty"`
}

const (
	statusSubject = "buffet.status"
	// statusWait is how long stages are given to answer, while any feed lacks one.
	statusWait = time.Second
	// statusFeeds is how many feeds one answer holds, and longestError cuts their errors, to fit a message.
	statusFeeds, longestError = 500, 500
)

type stageStatus struct {
	Role  role
	Name  string
	Feeds map[string]Progress
}

func (s *Stage) answerStatus(request *nats.Msg) {
	status := stageStatus{s.role, s.name, map[string]Progress{}}
	send := func() {
		if data, err := json.Marshal(status); err == nil {
			_ = request.Respond(data) // the asker then shows these feeds as unowned
		}
		clear(status.Feeds)
	}
	for feed, progress := range s.Progress() {
		progress.Error = progress.Error[:min(len(progress.Error), longestError)]
		if status.Feeds[feed] = progress; len(status.Feeds) == statusFeeds {
			send()
		}
	}
	send()
}

type owner struct {
	name string
	Progress
}

// owners asks the running stages which feeds they serve.
func (b *Bus) owners(ctx context.Context, feeds int) (map[role]map[string]owner, error) {
	answers, err := b.conn.SubscribeSync(b.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = answers.Unsubscribe() }()
	if err := b.conn.PublishRequest(statusSubject, answers.Subject, nil); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, statusWait)
	defer cancel()
	owners := map[role]map[string]owner{workerRole: {}, sinkRole: {}}
	for len(owners[workerRole]) < feeds || len(owners[sinkRole]) < feeds {
		answer, err := answers.NextMsgWithContext(ctx)
		if err != nil {
			break // the wait is over, or nobody listens
		}
		var status stageStatus
		if json.Unmarshal(answer.Data, &status) != nil || owners[status.Role] == nil {
			continue
		}
		for feed, progress := range status.Feeds {
			owners[status.Role][feed] = owner{status.Name, progress}
		}
	}
	return owners, nil
}

// Status returns how each feed stands, in order of name. It takes a second longer if a feed has no worker or no sink.
func (b *Bus) Status(ctx context.Context) ([]FeedStatus, error) {
	feeds, err := b.Feeds(ctx)
	if err != nil {
		return nil, err
	}
	statuses, ended := make([]FeedStatus, len(feeds)), make([]bool, len(feeds))
	var reads errgroup.Group
	reads.SetLimit(8)
	// The streams are read first, so that the wait for the stages does not count as lag.
	for i, feed := range feeds {
		reads.Go(func() error {
			statuses[i], ended[i] = b.streamStatus(ctx, feed)
			return ctx.Err()
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	owners, err := b.owners(ctx, len(feeds))
	for i := range statuses {
		s := &statuses[i]
		worker, sink := owners[workerRole][s.Feed], owners[sinkRole][s.Feed]
		s.Worker, s.Sink, s.Error = worker.name, sink.name, cmp.Or(s.Error, worker.Error, sink.Error)
		s.Lag = max(s.Rows-sink.Rows, 0)
		switch {
		case s.Error != "":
			s.State = Failing
		case s.Worker == "":
			s.State = NoWorker
		case s.Sink == "":
			s.State, s.Lag = NoSink, max(s.Rows-s.Scored, 0)
		case s.State == Running && ended[i] && s.Lag == 0:
			s.State = Ended
		}
	}
	return statuses, err
}

func (b *Bus) streamStatus(ctx context.Context, feed string) (status FeedStatus, ended bool) {
	_, head, outputErr := b.lastOutput(ctx, feed)
	_, last, entryErr := b.lastEntry(ctx, feed)
	if err := cmp.Or(entryErr, outputErr); err != nil {
		return FeedStatus{Feed: feed, Error: err.Error()}, false
	}
	status = FeedStatus{Feed: feed, State: Running, Rows: last.Rows(), Scored: head.Rows, Sources: head.Sources}
	if head.InAlarm {
		status.State = InAlarm
	} else if head.Rows < online.WarmUpRows && last.Settings.Origin == "" {
		status.State = WarmingUp
	}
	return status, last.End
}
