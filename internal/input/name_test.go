package input

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFilesInAnyScriptGetFeedsOfTheirOwn(t *testing.T) {
	assert.Equal(t, "pump_v2_1", FeedName("logs/pump v2 (1).csv.gz"))
	long, seen := strings.Repeat("a", 210), map[string]bool{}
	for _, path := range []string{"温度.csv", "压力.csv", "насос1.csv", "котёл1.csv", long + "1.csv", long + "2.csv"} {
		name := FeedName(path)
		assert.Regexp(t, `^[A-Za-z0-9_-]{1,200}$`, name)
		assert.False(t, seen[name], path)
		seen[name] = true
	}
}
