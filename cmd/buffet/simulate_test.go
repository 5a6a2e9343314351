package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/flags"
	"github.com/buffet-io/buffet/internal/simulate"
	"github.com/buffet-io/buffet/pipeline"
)

func simulated(ctx context.Context, args ...string) (string, error) {
	var command struct {
		Simulate simulateCommand `cmd:""`
	}
	if _, err := kong.Must(&command).Parse(append([]string{"simulate"}, args...)); err != nil {
		return "", err
	}
	var out bytes.Buffer
	err := command.Simulate.Run(ctx, console{Out: &out})
	return out.String(), err
}

func TestSimulateWritesRowsAndTheirTruth(t *testing.T) {
	dir := t.TempDir()
	file := func(name string) string {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return string(data)
	}
	records := func(text string) [][]string {
		all, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		require.NoError(t, err)
		return all
	}
	printed, err := simulated(t.Context(), "--rows=5000")
	require.NoError(t, err)
	_, err = simulated(t.Context(), "--rows=5000", "--to="+dir+"/plant.csv", "--truth="+dir+"/truth.json", "--truth-rows="+dir+"/truth.csv")
	require.NoError(t, err)
	require.Equal(t, printed, file("plant.csv"))

	readings, complete, dropouts := records(printed), records(file("truth.csv")), 0
	require.Len(t, readings, 5001)
	require.Equal(t, "2026-01-05T00:01:00Z", readings[2][0])
	for i, record := range readings {
		for j, cell := range record {
			if cell == "" {
				dropouts++
			} else if cell != complete[i][j] {
				t.Fatalf("line %d has %s where the truth is %s", i+1, cell, complete[i][j])
			}
		}
	}
	require.InDelta(t, 400, dropouts, 300)

	var truth struct {
		Fault struct {
			Source string
			Start  int `json:"start_row"`
		}
	}
	require.NoError(t, json.Unmarshal([]byte(file("truth.json")), &truth))
	last := len(complete[0]) - 1
	require.Equal(t, truth.Fault.Source, complete[0][last])
	require.Equal(t, "0", complete[truth.Fault.Start][last])
	require.NotEqual(t, "0", complete[truth.Fault.Start+1][last])
}

func TestSimulateEndsWhenInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	path := filepath.Join(t.TempDir(), "plant.parquet")
	_, err := simulated(ctx, "--to="+path)
	require.ErrorIs(t, err, context.Canceled)
	require.NoFileExists(t, path)
	_, err = simulated(ctx, "--rows=0", "--to="+path)
	require.NoError(t, err)
	require.FileExists(t, path)
}

func TestSimulateFeedsAPipelineAndResumes(t *testing.T) {
	broker, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, JetStreamMaxStore: 1 << 40, StoreDir: t.TempDir(), NoSigs: true})
	require.NoError(t, err)
	broker.Start()
	defer broker.WaitForShutdown()
	defer broker.Shutdown()
	require.True(t, broker.ReadyForConnections(10*time.Second))

	for _, rows := range []string{"--rows=300", "--rows=5000", "--rows=5000"} {
		printed, err := simulated(t.Context(), rows, "--nats="+broker.ClientURL())
		require.NoError(t, err)
		require.Empty(t, printed)
	}
	_, err = simulated(t.Context(), "--seed=1", "--nats="+broker.ClientURL())
	require.ErrorContains(t, err, "choose another --feed")
	require.NoError(t, flags.NATS{URL: broker.ClientURL()}.Visit(t.Context(), func(ctx context.Context, bus *pipeline.Bus) error {
		writer, err := bus.Writer(ctx, "plant", pipeline.WriterOptions{})
		require.NoError(t, err)
		defer writer.Close()
		require.Equal(t, int64(5000), writer.Head().FirstRow)
		require.Equal(t, simulate.NewPlant(simulate.PlantConfig{}).Next(5000).Times[4999], writer.Head().LatestTime)
		return nil
	}))
}

func TestSimulateRefusesBadSettings(t *testing.T) {
	for flag, want := range map[string]string{
		"--rate=NaN":                   "cannot be negative",
		"--fault-every=0":              "must be positive",
		"--step=8760h":                 "between the years",
		"--start=1500-01-01T00:00:00Z": "between the years",
		"--to=plant.xlsx":              "must end in .csv",
	} {
		_, err := simulated(t.Context(), flag)
		require.ErrorContains(t, err, want, flag)
	}
}
