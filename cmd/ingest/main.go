// Command ingest writes readings to a feed's log.
package main

import (
	"os"

	"github.com/buffet-io/buffet/internal/service/ingest"
)

func main() { os.Exit(ingest.Main()) }
