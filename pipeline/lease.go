package pipeline

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go"
)

// A stage holds one lease for all its feeds, which each heartbeat renews. Its peers time the lease
// on their own clocks, and each works out the same shares from the leases that it sees.
const (
	heartbeatInterval = 500 * time.Millisecond
	leaseTime         = 4 * time.Second
	// settleTime is how long a stage listens, once it can hear itself, before it trusts what it hears.
	settleTime = 2*heartbeatInterval - 100*time.Millisecond
)

func (r role) leaseSubject() string { return "buffet.lease." + string(r) }

type heartbeat struct {
	Name    string
	Leaving bool `json:",omitempty"`
}

// peers tracks the stages of one role.
type peers struct {
	stage         *Stage
	subscriptions []*nats.Subscription

	mu    sync.Mutex
	heard map[string]time.Time
	// hearingSince is when this stage began to hear its own heartbeats without a break.
	hearingSince time.Time
}

func (s *Stage) join() (*peers, error) {
	p := &peers{stage: s, heard: map[string]time.Time{}}
	leases, leaseErr := s.bus.conn.Subscribe(s.role.leaseSubject(), p.hear)
	status, statusErr := s.bus.conn.Subscribe(statusSubject, s.answerStatus)
	p.subscriptions = []*nats.Subscription{leases, status}
	p.beat()
	return p, errors.Join(leaseErr, statusErr)
}

func (p *peers) send(beat heartbeat) {
	if data, err := json.Marshal(beat); err == nil {
		_ = p.stage.bus.conn.Publish(p.stage.role.leaseSubject(), data) // a lost heartbeat is what a lease allows for
	}
}

func (p *peers) beat() { p.send(heartbeat{Name: p.stage.name}) }

// leave hands the stage's feeds on without the wait for its lease to run out.
func (p *peers) leave() {
	p.send(heartbeat{Name: p.stage.name, Leaving: true})
	for _, subscription := range p.subscriptions {
		_ = subscription.Unsubscribe()
	}
	_ = p.stage.bus.conn.FlushTimeout(time.Second)
}

func (p *peers) hear(message *nats.Msg) {
	var beat heartbeat
	if json.Unmarshal(message.Data, &beat) != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if beat.Name == p.stage.name && now.Sub(p.heard[beat.Name]) > leaseTime/2 {
		p.hearingSince = now
	}
	if p.heard[beat.Name] = now; beat.Leaving {
		delete(p.heard, beat.Name)
	}
}

// members returns the stages with a lease, or nil if this one has been cut off or paused and so cannot tell.
func (p *peers) members() []string {
	if p.stage.bus.options.Alone {
		return []string{p.stage.name}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.heard[p.stage.name]) > leaseTime/2 || time.Since(p.hearingSince) < settleTime {
		return nil
	}
	maps.DeleteFunc(p.heard, func(_ string, at time.Time) bool { return time.Since(at) > leaseTime })
	return slices.Sorted(maps.Keys(p.heard))
}

// share returns one member's feeds, by rendezvous hashing with bounded loads: each feed goes to the
// member that it ranks highest among those below 110% of an even share. Few feeds move when members change.
func share(feeds, members []string, member string) map[string]bool {
	limit := max((len(feeds)+len(members)-1)/len(members), len(feeds)*11/10/len(members))
	loads, mine := map[string]int{}, map[string]bool{}
	for _, feed := range feeds {
		var (
			best     string
			bestRank uint64
		)
		for _, candidate := range members {
			if rank := xxhash.Sum64String(feed + " " + candidate); loads[candidate] < limit && rank >= bestRank {
				best, bestRank = candidate, rank
			}
		}
		if loads[best]++; best == member {
			mine[feed] = true
		}
	}
	return mine
}
