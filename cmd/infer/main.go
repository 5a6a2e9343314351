// Command infer is a worker: it models its share of the feeds.
package main

import (
	"os"

	"github.com/buffet-io/buffet/internal/service/infer"
)

func main() { os.Exit(infer.Main()) }
