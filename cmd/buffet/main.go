// Command buffet finds the hidden sources that drive sensor feeds.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/buffet-io/buffet/internal/service/infer"
	"github.com/buffet-io/buffet/internal/service/ingest"
	"github.com/buffet-io/buffet/internal/service/sink"
)

type commands struct {
	Version kong.VersionFlag `help:"Print the version."`

	Demo     demoCommand     `cmd:"" help:"Watch a simulated plant on the dashboard."`
	Run      runCommand      `cmd:"" help:"Take files or a live feed through the whole pipeline."`
	Inspect  inspectCommand  `cmd:"" help:"Show how a file would be read."`
	Export   exportCommand   `cmd:"" help:"Write stored results."`
	Report   reportCommand   `cmd:"" help:"Write stored results as one HTML page."`
	Serve    serveCommand    `cmd:"" help:"Serve the dashboard on stored results."`
	Thin     thinCommand     `cmd:"" help:"Remove old rows from stored results."`
	Label    labelCommand    `cmd:"" help:"Name a source or a past alarm, or mark it as a fault."`
	Fit      fitCommand      `cmd:"" help:"Run exact MCMC on a finite table."`
	Record   recordCommand   `cmd:"" help:"Capture files or a live feed in an Arrow file."`
	Replay   replayCommand   `cmd:"" help:"Send a recording to a pipeline."`
	Simulate simulateCommand `cmd:"" help:"Make up a small plant's readings."`
	Status   statusCommand   `cmd:"" help:"Show each feed's owner, lag and state."`
	Aside    asideCommand    `cmd:"" help:"List the live messages and readings that were set aside."`
	Bench    benchCommand    `cmd:"" help:"Time the engine alone on a file."`
}

// console is where a command reads and writes: data goes to Out, all else to Err.
type console struct {
	In       io.Reader
	Out, Err io.Writer
}

// services are what this program becomes when a link gives it their name, so that an image needs only one program.
var services = map[string]func() int{"ingest": ingest.Main, "infer": infer.Main, "sink": sink.Main}

func main() {
	if serve, ok := services[filepath.Base(os.Args[0])]; ok {
		os.Exit(serve())
	}
	os.Exit(execute())
}

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	command := kong.Parse(&commands{},
		kong.Name("buffet"),
		kong.Description("Buffet learns the few hidden sources that drive many sensors, as the readings arrive."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"version": "buffet " + version()},
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	if err := command.Run(console{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}); err != nil {
		fmt.Fprintln(os.Stderr, "buffet:", err)
		return 1
	}
	return 0
}

// release is set by the linker for an archive or an image. Otherwise the module's version stands.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}
