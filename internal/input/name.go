package input

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/buffet-io/buffet/internal/input/origin"
)

var notInFeedName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// FeedName returns the name of a feed that starts with this file. It matches [A-Za-z0-9_-]+.
func FeedName(path string) string {
	if name := strings.Trim(notInFeedName.ReplaceAllString(stem(path), "_"), "_"); name != "" {
		return name
	}
	return "feed"
}

// stem returns a file's name without its folder, format and compression.
func stem(path string) string {
	if path == origin.Stdin {
		return "stdin"
	}
	name := filepath.Base(path)
	for _, compression := range []string{".gz", ".zst", ".zstd"} {
		name = strings.TrimSuffix(name, compression)
	}
	if bare := strings.TrimSuffix(name, filepath.Ext(name)); bare != "" {
		return bare
	}
	return name
}
