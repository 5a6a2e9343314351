package online_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/buffet-io/buffet/online"
)

// pumpRoom returns rows of five sensors. A pump that runs in
// 30% of the rows raises the flow twice as much as the pressure.
func pumpRoom(rows int) ([]string, *mat.Dense) {
	rng := rand.New(rand.NewPCG(1, 2))
	level, pump := []float64{30, 4, 12, 55, 20}, []float64{4, 2, 1, -1, 0}
	readings := mat.NewDense(rows, len(level), nil)
	for n := range rows {
		var effort float64
		if rng.Float64() < 0.3 {
			effort = rng.NormFloat64()
		}
		for d := range level {
			readings.Set(n, d, level[d]+effort*pump[d]+0.2*rng.NormFloat64())
		}
	}
	readings.Set(7, 1, math.NaN()) // a missing reading
	return []string{"flow", "pressure", "current", "tank", "room"}, readings
}

func ExampleFit() {
	channels, readings := pumpRoom(500)
	fit, err := online.Fit(context.Background(), online.Config{}, channels, readings, online.FitOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, source := range fit.Summary.Sources {
		fmt.Printf("source %d is on in %.1f of the rows, and moves flow %.1f times as much as pressure\n",
			source.ID, source.Activity, source.Loading[0]/source.Loading[1])
	}
	fmt.Printf("noise in flow: %.1f\n", fit.Summary.Channels[0].NoiseSD)
	// Output:
	// source 1 is on in 0.3 of the rows, and moves flow 2.0 times as much as pressure
	// noise in flow: 0.2
}

// Held-out readings compare models: the same seed hides the same ones from each.
func ExampleFit_heldOut() {
	channels, readings := pumpRoom(500)
	score := func(config online.Config) float64 {
		fit, err := online.Fit(context.Background(), config, channels, readings, online.FitOptions{Chains: 2, HoldOut: 0.1})
		if err != nil {
			log.Fatal(err)
		}
		return fit.Report.HeldOut.LogDensity
	}
	fmt.Println("isfa predicts better than pca:", score(online.Config{}) > score(online.Config{Model: online.PCA, Sources: 1}))
	// Output:
	// isfa predicts better than pca: true
}

// X times the loadings is what the sources did to each reading.
func ExampleFit_activations() {
	channels, readings := pumpRoom(500)
	fit, err := online.Fit(context.Background(), online.Config{}, channels, readings, online.FitOptions{Chains: 2, Activations: true})
	if err != nil {
		log.Fatal(err)
	}
	const row, flow = 2, 0
	effect := fit.X.At(row, 0) * fit.Summary.Sources[0].Loading[flow]
	fmt.Printf("on with probability %.1f\n", fit.Z.At(row, 0))
	fmt.Printf("flow: read %.0f, explained %.0f\n", readings.At(row, flow), fit.Summary.Channels[flow].Mean+effect)
	// Output:
	// on with probability 1.0
	// flow: read 33, explained 33
}
