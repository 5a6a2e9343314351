package online_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A program that imports the models must not have to build the pipeline's libraries.
func TestImportsNeitherNATSNorArrow(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	packages := strings.Fields(string(output))
	require.Contains(t, packages, "github.com/buffet-io/buffet/online")
	for _, path := range packages {
		require.NotRegexp(t, `^github\.com/(nats-io|apache/arrow)`, path)
	}
}
