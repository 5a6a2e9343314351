package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/buffet-io/buffet/online"
)

// progressLine keeps one line of a terminal up to date with a run. Elsewhere it prints nothing.
type progressLine struct {
	stop func()

	mu                sync.Mutex
	rows, done, total int64
}

func showProgress(out io.Writer, scored func() int64) *progressLine {
	p := &progressLine{stop: func() {}}
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return p
	}
	stopping := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for width := 0; ; {
			select {
			case <-time.After(200 * time.Millisecond):
				line := p.line(scored())
				fmt.Fprintf(out, "\r%-*s", width, line)
				width = len(line)
			case <-stopping:
				fmt.Fprintf(out, "\r%*s\r", width, "")
				return
			}
		}
	})
	p.stop = func() {
		close(stopping)
		drawing.Wait()
	}
	return p
}

func (p *progressLine) read(rows, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rows, p.done, p.total = rows, done, total
}

func (p *progressLine) line(scored int64) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if scored < online.WarmUpRows {
		return fmt.Sprintf("Warming up: %d of %d rows", scored, online.WarmUpRows)
	}
	line := humanize.Comma(scored) + " rows scored"
	if p.total > 0 && p.rows > 0 {
		line += fmt.Sprintf(", %.0f%%", 100*min(float64(p.done)/float64(p.total)*float64(scored)/float64(p.rows), 1))
	}
	return line
}
