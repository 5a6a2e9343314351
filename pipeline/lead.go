package pipeline

import (
	"context"
	"time"
)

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
		<-ended
	}
}
