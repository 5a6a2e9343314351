//go:build unix

package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/store"
	"github.com/buffet-io/buffet/internal/store/storetest"
)

var (
	faultCount = flag.Int("faults", 14, "how many faults TestFaultsChangeNothing causes")
	faultSeed  = flag.Uint64("seed", 1, "the seed of those faults")
)

// fault is one way to harm one victim. It returns what undoes the harm.
type fault struct {
	kind string
	// victims that share a name are harmed one at a time.
	victim string
	cause  func() (undo func())
}

type restartable interface {
	kill()
	start()
	signal(syscall.Signal)
}

func processFaults(role, victim string, p restartable) []fault {
	return []fault{
		{"kill " + role, victim, func() func() {
			p.kill()
			return p.start
		}},
		{"pause " + role, victim, func() func() {
			p.signal(syscall.SIGSTOP)
			return func() { p.signal(syscall.SIGCONT) }
		}},
	}
}

// TestFaultsChangeNothing harms 3 servers, 3 workers, 2 sinks, a database and 20 ingests while rows flow.
func TestFaultsChangeNothing(t *testing.T) {
	postgres, servers := storetest.StartPostgres(t), startCluster(t)
	where := store.Options{Dir: t.TempDir(), Database: postgres.NewDatabase(t)}
	_, urls := servers.plug()
	openBus(t, urls)
	faults := []fault{{"restart database", "database", func() func() {
		postgres.Crash(t)
		return func() {}
	}}}
	for i, s := range servers.servers {
		// One server at a time, so that there is a quorum under which the other faults can bite.
		faults = append(faults, processFaults("server", "server", s)...)
		faults = append(faults, fault{"cut server", "server", func() func() { return cut(servers.routes[i]) }})
	}
	for i := range 3 {
		name := fmt.Sprint("worker", i)
		cables, urls := servers.plug()
		faults = append(faults, processFaults("worker", name, start(t, "infer", "--nats", urls, "--name", name))...)
		faults = append(faults, fault{"cut worker", name, func() func() { return cut(cables) }})
	}
	for i := range 2 {
		name := fmt.Sprint("sink", i)
		faults = append(faults, processFaults("sink", name, start(t, "sink", "--nats", urls, "--name", name, "--out", where.Dir, "--database", where.Database))...)
	}
	const firstRows = 1200
	var (
		files   []*feedFile
		ingests []*process
	)
	for i := range 20 {
		file := newFeedFile(t, fmt.Sprint("feed", i), *faultSeed*100+uint64(i), firstRows+40**faultCount+1000)
		require.NoError(t, file.growTo(firstRows))
		// The small quota has checkpoints and trims go on throughout.
		files, ingests = append(files, file), append(ingests, start(t, "ingest", "--nats", urls, "--follow", "--quota", "96KiB", file.path))
		faults = append(faults, processFaults("ingest", file.name, ingests[i])...)
	}
	results := openStore(t, where)
	for _, file := range files {
		awaitStored(t, results, file.name, firstRows)
	}

	storedRows := func() (rows int64) {
		feeds, _ := results.Feeds(t.Context())
		for _, feed := range feeds {
			rows += feed.Rows
		}
		return rows
	}
	causeFaults(faults, func(caused int) {
		for _, file := range files {
			require.NoError(t, file.growTo(firstRows+40*caused))
		}
		if caused%25 == 0 {
			t.Logf("after %d faults, %d of %d rows are stored", caused, storedRows(), len(files)*(firstRows+40*caused))
		}
	})

	for _, file := range files {
		require.NoError(t, file.growTo(file.rows()))
	}
	for _, file := range files {
		awaitStored(t, results, file.name, file.rows())
		requireUndisturbed(t, results, file)
	}
}

// causeFaults goes through the kinds of fault in shuffled rounds. Faults overlap, and many outlast a lease.
func causeFaults(faults []fault, afterEach func(caused int)) {
	random := rand.New(rand.NewPCG(*faultSeed, 0))
	var kinds, round []string
	for _, f := range faults {
		if !slices.Contains(kinds, f.kind) {
			kinds = append(kinds, f.kind)
		}
	}
	// Time is counted in ticks, so that the seed alone decides the order of things.
	const tick = 500 * time.Millisecond
	type harm struct {
		victim string
		until  int
		undo   func()
	}
	var harms []harm
	for now, caused := 0, 0; caused < *faultCount || len(harms) > 0; now++ {
		time.Sleep(tick)
		harms = slices.DeleteFunc(harms, func(h harm) bool {
			if h.until <= now {
				h.undo()
			}
			return h.until <= now
		})
		if len(round) == 0 {
			round = slices.Clone(kinds)
			random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		}
		// A server rests for a while after each fault, to catch up.
		candidates := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool {
			return f.kind != round[0] || slices.ContainsFunc(harms, func(h harm) bool { return h.victim == f.victim })
		})
		if caused == *faultCount || len(candidates) == 0 {
			continue
		}
		f, until := candidates[random.IntN(len(candidates))], now+1+random.IntN(14)
		if harms = append(harms, harm{f.victim, until, f.cause()}); f.victim == "server" {
			harms = append(harms, harm{f.victim, until + 4, func() {}})
		}
		round, caused = round[1:], caused+1
		afterEach(caused)
	}
}
