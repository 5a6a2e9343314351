// Package replay records feeds as they stand in a pipeline, and sends recordings to one.
package replay

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/buffet-io/buffet/internal/recording"
	"github.com/buffet-io/buffet/online"
	"github.com/buffet-io/buffet/schema"
)

// Notes is what a recording holds beside its rows, so that a replay gives the same results.
type Notes struct {
	Feed string
	// FirstRow is the feed's number for the recording's first row.
	FirstRow int64
	Settings schema.Settings
	Step     time.Duration
	Marks    []Mark `json:",omitempty"`
}

// Mark is a label or a silence that came after so many of the recording's rows.
type Mark struct {
	Rows     int64
	Label    *online.Label    `json:",omitempty"`
	Silence  online.EventKind `json:",omitempty"`
	Channels []string         `json:",omitempty"`
}

// ReadNotes returns a file's notes, or nil if it has none.
func ReadNotes(path string) (*Notes, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	text, err := recording.ReadNotes(file, info.Size())
	var notes *Notes
	if err == nil && text != "" {
		err = json.Unmarshal([]byte(text), &notes)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: cannot read the recording's notes: %w", path, err)
	}
	if notes != nil && (!slices.IsSortedFunc(notes.Marks, func(a, b Mark) int { return int(a.Rows - b.Rows) }) ||
		slices.ContainsFunc(notes.Marks, func(m Mark) bool { return m.Rows < 0 || (m.Label != nil) == schema.IsSilence(m.Silence) })) {
		return nil, fmt.Errorf("%s: the recording's labels and silences are damaged", path)
	}
	return notes, nil
}
