package online_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/online"
)

// batchOf returns rows from to to−1 of a table.
func batchOf(channels []string, readings *mat.Dense, from, to int) online.Batch {
	batch := online.Batch{Channels: channels}
	for d := range channels {
		batch.Columns = append(batch.Columns, mat.Col(nil, d, readings)[from:to])
	}
	return batch
}

func ExampleStream() {
	channels, readings := pumpRoom(2000)
	readings.Set(1500, 4, 25) // the room reads 5 too high

	stream, err := online.NewStream(online.Config{})
	if err != nil {
		log.Fatal(err)
	}
	var results online.Results
	for from := 0; from < 2000; from += 100 {
		if err := stream.Observe(batchOf(channels, readings, from, from+100), &results); err != nil {
			log.Fatal(err)
		}
		for _, event := range results.Events {
			if event.Kind == online.AlarmStarted && event.Score > 2 {
				blame := event.Blame[0]
				fmt.Printf("row %d: %s read %.0f, expected %.0f\n", event.Row, blame.Channel, blame.Observed, blame.Expected)
			}
		}
	}
	for _, source := range stream.Summary().Sources {
		fmt.Printf("a source moves flow %.1f times as much as pressure\n", source.Loading[0]/source.Loading[1])
	}
	// Output:
	// row 1500: room read 25, expected 20
	// a source moves flow 2.0 times as much as pressure
}

// A stream that is saved and restored goes on exactly as if it had not stopped.
func ExampleStream_MarshalBinary() {
	channels, readings := pumpRoom(1000)
	stream, err := online.NewStream(online.Config{Model: online.IICA})
	if err != nil {
		log.Fatal(err)
	}
	scores := func(stream *online.Stream, from, to int) []float32 {
		var results online.Results
		if err := stream.Observe(batchOf(channels, readings, from, to), &results); err != nil {
			log.Fatal(err)
		}
		return results.Score
	}
	scores(stream, 0, 700)

	saved, err := stream.MarshalBinary()
	if err != nil {
		log.Fatal(err)
	}
	var restored online.Stream
	if err := restored.UnmarshalBinary(saved); err != nil {
		log.Fatal(err)
	}
	fmt.Println(slices.Equal(scores(stream, 700, 1000), scores(&restored, 700, 1000)))
	// Output: true
}

// A fit to past rows scores new ones, and fills their gaps, without changing.
func ExampleNewStreamFrom() {
	channels, readings := pumpRoom(1000)
	fit, err := online.Fit(context.Background(), online.Config{}, channels, readings.Slice(0, 500, 0, len(channels)), online.FitOptions{Chains: 1})
	if err != nil {
		log.Fatal(err)
	}
	stream, err := online.NewStreamFrom(fit.Config, fit.Chains[0][fit.Report.Draws-1])
	if err != nil {
		log.Fatal(err)
	}
	batch := batchOf(channels, readings, 500, 1000)
	batch.NoLearn = true
	lost := batch.Columns[0][400]
	batch.Columns[0][400] = math.NaN()

	var results online.Results
	if err := stream.Observe(batch, &results); err != nil {
		log.Fatal(err)
	}
	fill := results.Fills[0]
	fmt.Printf("row %d: %s read %.0f, filled with %.0f\n", fill.Row, stream.Channels()[fill.Channel], lost, fill.Value)
	// Output:
	// row 400: flow read 35, filled with 35
}
