//go:build linux

package integration

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
)

func TestAlertRulesFireWhenTheyShould(t *testing.T) {
	outputOf(t, exec.Command(needProgram(t, "promtool"), "test", "rules", "../deploy/prometheus/alerts_test.yml"))
}

// The rules' own tests make up their series, so this holds those, and the rules, to the real ones.
func TestAlertRulesUseMetricsThatExist(t *testing.T) {
	descriptions := make(chan *prometheus.Desc, 100)
	openBus(t, startNATS(t, "").url()).Metrics.Registry.Describe(descriptions)
	close(descriptions)
	labels := map[string][]string{}
	for description := range descriptions {
		parts := regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{(.*?)\}`).FindStringSubmatch(description.String())
		labels[parts[1]] = strings.Split(parts[2], ",")
	}
	for _, file := range []string{"alerts.yml", "alerts_test.yml"} {
		text, err := os.ReadFile("../deploy/prometheus/" + file)
		require.NoError(t, err)
		series := regexp.MustCompile(`(buffet_\w+?)(?:_bucket)?\b(\{.*?\})?`).FindAllStringSubmatch(string(text), -1)
		require.NotEmpty(t, series)
		for _, one := range series {
			require.Contains(t, labels, one[1], file)
			for _, label := range regexp.MustCompile(`(\w+)=`).FindAllStringSubmatch(one[2], -1) {
				require.Contains(t, append(labels[one[1]], "le"), label[1], "%s in %s", one[0], file)
			}
		}
	}
}
