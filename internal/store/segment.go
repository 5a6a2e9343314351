package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/buffet-io/buffet/internal/frame"
)

// fileVersion is in every Parquet file's metadata, for outside readers.
const fileVersion = "1"

// segment is one Parquet file for each table, all for the same rows. The files are written
// and synced in the staging directory, listed in the database, and only then renamed.
// So an outside reader never sees a part of a file, nor a row twice.
type segment struct {
	Span
	dir     string // the feed's directory
	epoch   int64  // the claim that wrote it
	maxTime Time
	thinned bool // its files have been removed
}

func stagingDir(feedDir string) string { return filepath.Join(feedDir, ".staging") }

func (s segment) path(t Table) string {
	return filepath.Join(s.dir, string(t), fmt.Sprintf("%012d-%012d.parquet", s.From, s.To-1))
}

func (s segment) stagedPath(t Table) string {
	return filepath.Join(stagingDir(s.dir), fmt.Sprintf("%d-%d-%s.tmp", s.epoch, s.From, t))
}

func (s *Store) segments(ctx context.Context, db querier, feed string) ([]segment, error) {
	dir := s.feedDir(feed)
	return all(ctx, db, func(rows *sql.Rows, seg *segment) error {
		seg.dir = dir
		return rows.Scan(&seg.From, &seg.To, &seg.epoch, &seg.maxTime, &seg.thinned)
	}, `SELECT first_row, end_row, epoch, max_time, thinned FROM segments WHERE feed = $1 ORDER BY first_row`, feed)
}

// write writes the staged files, given a frame for each table. The function returned syncs and closes them.
func (s segment) write(frames []frame.Frame) (sync func() error, err error) {
	if err := s.makeDirs(); err != nil {
		return nil, err
	}
	files := make([]*os.File, len(tables))
	eachFile := func(work func(i int) error) error {
		var group errgroup.Group
		for i := range files {
			group.Go(func() error { return work(i) })
		}
		return group.Wait()
	}
	err = eachFile(func(i int) (err error) {
		if files[i], err = os.Create(s.stagedPath(tables[i])); err != nil {
			return err
		}
		return frame.WriteParquet(files[i], frames[i], "buffet.version", fileVersion)
	})
	if err != nil {
		_ = eachFile(func(i int) error { return files[i].Close() })
		return nil, errors.Join(err, s.remove(s.stagedPath))
	}
	return func() error {
		err := eachFile(func(i int) error {
			err := files[i].Sync()
			uncache(files[i])
			return errors.Join(err, files[i].Close())
		})
		return errors.Join(err, syncDirs(stagingDir(s.dir)))
	}, nil
}

// makeDirs makes the feed's directories before its first segment.
func (s segment) makeDirs() error {
	if s.From > 0 {
		return os.MkdirAll(stagingDir(s.dir), 0o750) // a copy of the store may have left out an empty directory
	}
	err := os.MkdirAll(stagingDir(s.dir), 0o750)
	for _, t := range tables {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(s.path(t)), 0o750))
	}
	if err != nil {
		return err
	}
	return syncDirs(s.dir, filepath.Dir(s.dir))
}

func syncDirs(paths ...string) error {
	if runtime.GOOS == "windows" { // which cannot sync a directory
		return nil
	}
	for _, path := range paths {
		dir, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(dir.Sync(), dir.Close()); err != nil {
			return err
		}
	}
	return nil
}

// publish renames the files that are still staged. Two processes may do so at once.
func (s segment) publish() error {
	for _, t := range tables {
		if err := os.Rename(s.stagedPath(t), s.path(t)); err != nil {
			if _, absent := os.Stat(s.path(t)); absent != nil {
				return err
			}
		}
	}
	return nil
}

// remove removes each table's file at that path, if it is there.
func (s segment) remove(path func(Table) string) error {
	for _, t := range tables {
		if err := ignoreAbsent(os.Remove(path(t))); err != nil {
			return err
		}
	}
	return nil
}

// open finds a listed file, also while it is being renamed.
func (s segment) open(t Table) (file *os.File, err error) {
	for _, path := range []string{s.path(t), s.stagedPath(t), s.path(t)} {
		if file, err = os.Open(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return file, err
}

// recoverStaged finishes the renames of earlier claims, and removes the files that they never listed.
// Those claims are fenced, so they can list nothing more.
func (s *Store) recoverStaged(ctx context.Context, feed string, epoch int64) error {
	dir := stagingDir(s.feedDir(feed))
	staged, err := os.ReadDir(dir)
	if err != nil || len(staged) == 0 {
		return ignoreAbsent(err)
	}
	listed, err := s.segments(ctx, s.db, feed)
	if err != nil {
		return err
	}
	owners := map[string]segment{}
	for _, seg := range listed {
		for _, t := range tables {
			owners[seg.stagedPath(t)] = seg
		}
	}
	for _, entry := range staged {
		path := filepath.Join(dir, entry.Name())
		prefix, _, _ := strings.Cut(entry.Name(), "-")
		if seg, isListed := owners[path]; isListed {
			err = seg.publish()
		} else if writer, notOurs := strconv.ParseInt(prefix, 10, 64); notOurs == nil && writer < epoch {
			err = ignoreAbsent(os.Remove(path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
