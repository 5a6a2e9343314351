package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/buffet-io/buffet/internal/store"
)

// storedResults names the results that a command reads.
type storedResults struct {
	Dir      string `arg:"" help:"The directory of results."`
	Database string `env:"BUFFET_DATABASE" placeholder:"URL" help:"The PostgreSQL database, if the results are not in SQLite."`
}

func (r storedResults) options() store.Options {
	return store.Options{Dir: r.Dir, Database: r.Database}
}

func (r storedResults) open(ctx context.Context) (*store.Store, error) {
	return store.Open(ctx, r.options())
}

// chooseFeed returns the feed that was asked for, or else the only one.
func chooseFeed(ctx context.Context, results *store.Store, asked string) (string, error) {
	feeds, err := results.Feeds(ctx)
	if err != nil {
		return "", err
	}
	var names []string
	for _, feed := range feeds {
		names = append(names, feed.Name)
	}
	switch {
	case len(names) == 0:
		return "", errors.New("no feed is stored here yet")
	case asked == "" && len(names) == 1:
		return names[0], nil
	case slices.Contains(names, asked):
		return asked, nil
	}
	const shown = 20
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more", len(feeds)-shown))
	}
	return "", fmt.Errorf("choose one of the stored feeds with --feed: %s", strings.Join(names, ", "))
}

// replaceFile leaves the file at path as it was unless write succeeds.
func replaceFile(path string, write func(io.Writer) error) error {
	partial := filepath.Join(filepath.Dir(path), fmt.Sprintf(".%s.%d.tmp", filepath.Base(path), os.Getpid()))
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	if err = errors.Join(write(file), file.Close()); err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	return nil
}
