// Command sink stores the results of its share of the feeds.
package main

import (
	"os"

	"github.com/buffet-io/buffet/internal/service/sink"
)

func main() { os.Exit(sink.Main()) }
