package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Identity tells this pipeline from all others. The first process to ask chooses it, and it lasts as long as the streams do.
func (b *Bus) Identity(ctx context.Context) (string, error) {
	subject := checkpointStream.subject("pipeline.identity") // no feed's, as a name has no dot
	for {
		stored, _, err := b.fetch(ctx, checkpointStream, query{Last: subject})
		if err != nil {
			return "", err
		} else if len(stored) > 0 {
			return string(stored[0].Data), nil
		}
		_, err = b.publish(ctx, &nats.Msg{Subject: subject, Data: []byte(randomID())}, jetstream.WithExpectLastSequencePerSubject(0))
		if _, beaten := errors.AsType[*jetstream.APIError](err); beaten {
			err = sleep(ctx, 10*time.Millisecond)
		}
		if err != nil {
			return "", err
		}
	}
}

// Lead runs work whenever this process is the one, of all that ask for the same job, whose turn it
// is. It returns when ctx ends, or when work returns by itself. Two may briefly overlap.
func (b *Bus) Lead(ctx context.Context, job string, work func(context.Context) error) error {
	stage := b.newStage(role(job), "leader")
	peers, err := stage.join()
	if err != nil {
		return err
	}
	defer peers.leave()
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	// leads keeps its last answer while this process cannot tell who its peers are.
	leads := func(last bool) bool {
		if members := peers.members(); members != nil {
			return share([]string{job}, members, stage.name)[job]
		}
		return last
	}
	for {
		for !leads(false) {
			if sleep(ctx, heartbeatInterval) != nil {
				return nil
			}
			peers.beat()
		}
		working, resign := context.WithCancel(ctx)
		ended := make(chan error, 1)
		go func() { ended <- work(working) }()
		for leads(true) {
			select {
			case err := <-ended:
				resign()
				return err
			case <-heartbeat.C:
				peers.beat()
			}
		}
		resign()
		if err := <-ended; err != nil && !errors.Is(err, context.Canceled) {
			return err
		}
	}
}
