package input

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/buffet-io/buffet/internal/input/origin"
)

var notInFeedName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// FeedName returns the name of a feed that starts with this file. It matches [A-Za-z0-9_-]+.
// A name that loses more than punctuation gets a checksum, or another file would continue its feed.
func FeedName(path string) string {
	const longest = 190
	whole := stem(path)
	name := cmp.Or(strings.Trim(notInFeedName.ReplaceAllString(whole, "_"), "_"), "feed")
	if len(name) > longest || strings.ContainsFunc(whole, func(r rune) bool { return r > unicode.MaxASCII }) {
		return fmt.Sprintf("%.*s-%08x", longest, name, crc32.ChecksumIEEE([]byte(whole)))
	}
	return name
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
