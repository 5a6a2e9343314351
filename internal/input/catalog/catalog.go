// Package catalog reads a channels file, which gives channels their aliases, units, counters and
// hold ages.
package catalog

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/buffet-io/buffet/internal/input/align"
	"github.com/buffet-io/buffet/internal/input/frame"
)

// Catalog holds channels by each of their names.
type Catalog map[string]Entry

// Entry is one line of a channels file. What the line leaves empty is zero.
type Entry struct {
	align.Channel
	// HasHold tells a hold of 0 from none given.
	HasHold bool
}

var headings = []string{"name", "aliases", "unit", "counter", "hold"}

// Load reads a channels file: CSV with a column name, and any of aliases, unit, counter and hold.
func Load(path string) (Catalog, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, fmt.Errorf("--channels: %w", err)
	}
	catalog, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return catalog, nil
}

func parse(data []byte) (Catalog, error) {
	reader := csv.NewReader(bytes.NewReader(data))
	reader.Comment, reader.FieldsPerRecord = '#', -1
	if i := bytes.IndexAny(data[max(0, bytes.Index(data, []byte("name"))):], ",;\t\n"); i >= 0 {
		if c := data[max(0, bytes.Index(data, []byte("name")))+i]; c != '\n' {
			reader.Comma = rune(c)
		}
	}
	header, err := reader.Read()
	if err != nil {
		return nil, fmt.Errorf("no header: %w", err)
	}
	for i := range header {
		if header[i] = strings.ToLower(strings.TrimSpace(header[i])); header[i] != "" && !slices.Contains(headings, header[i]) {
			return nil, fmt.Errorf("unknown column %q: want any of %s", header[i], strings.Join(headings, ", "))
		}
	}
	catalog := Catalog{}
	for {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return catalog, nil
		} else if err != nil {
			return nil, err
		}
		cells := map[string]string{}
		for i, text := range record[:min(len(record), len(header))] {
			cells[header[i]] = frame.CleanName(text)
		}
		if strings.Join(record, "") == "" {
			continue
		}
		if err := catalog.add(cells); err != nil {
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func (c Catalog) add(cells map[string]string) (err error) {
	entry := Entry{Channel: align.Channel{Name: cells["name"], Unit: cells["unit"]}, HasHold: cells["hold"] != ""}
	if entry.Name == "" {
		return errors.New("the channel has no name")
	}
	switch strings.ToLower(cells["counter"]) {
	case "yes", "true", "1":
		entry.Counter = true
	case "no", "false", "0", "":
	default:
		return fmt.Errorf("counter is %q: want yes or no", cells["counter"])
	}
	if entry.HasHold {
		if entry.Hold, err = time.ParseDuration(cells["hold"]); err != nil || entry.Hold < 0 {
			return fmt.Errorf("hold is %q: want a duration such as 15m", cells["hold"])
		}
	}
	for name := range strings.SplitSeq(entry.Name+"|"+cells["aliases"], "|") {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		if other, taken := c[name]; taken && other != entry {
			return fmt.Errorf("%q already names the channel %q", name, other.Name)
		}
		c[name] = entry
	}
	return nil
}
