package pipeline

import (
	"os"
	"runtime/debug"
)

// ballast is never touched, so it takes no real memory. It stands for the least heap worth collecting, which Go has no setting for.
var ballast []byte //nolint:unused // it works by being there

// TuneCollector suits Go's collector to a process that runs stages, unless GOGC is set. Such a heap
// holds few pointers, so collections are cheap. With a thousand models in it, it should not double
// between them; with one, it should not be collected every few messages.
func TuneCollector() {
	if os.Getenv("GOGC") == "" {
		ballast = make([]byte, 256<<20)
		debug.SetGCPercent(25)
	}
}
