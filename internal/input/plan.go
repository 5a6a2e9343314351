package input

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/buffet-io/buffet/internal/input/align"
	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/input/layout"
	"github.com/buffet-io/buffet/internal/input/origin"
)

// member is one path of the command.
type member struct {
	path string
	size int64
	// A pipe can be read only once.
	pipe, followed bool
	// joined is set if it is aligned with other files, and finished if the feed has all of it.
	joined, finished bool
	file             *fileState
	survey           *survey
}

// survey is what one pass over a file shows.
type survey struct {
	align.Survey
	registry
}

func (r *Reader) members(paths []string) ([]*member, error) {
	members := make([]*member, len(paths))
	for i, path := range paths {
		m := &member{path: path, pipe: true}
		if path != origin.Stdin {
			info, err := os.Stat(path)
			if err != nil {
				return nil, err
			}
			if m.pipe = !info.Mode().IsRegular() && !info.IsDir(); !m.pipe {
				m.size = info.Size()
			}
		}
		m.followed = r.options.Follow && i == len(paths)-1 && !m.pipe
		members[i] = m
	}
	return members, r.match(members)
}

// survey reads a file through, once. It stops quietly at a bad line, which is reported when the
// rows reach it.
func (r *Reader) survey(m *member) error {
	if m.survey != nil {
		return nil
	}
	m.survey = &survey{}
	s, err := r.openSheet(m, &Report{}, false, false)
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	defer s.close()
	for source := newReadings(s, &m.survey.registry); source.fill() == nil; {
		for _, reading := range source.queue {
			m.survey.Add(reading)
		}
	}
	return r.ctx.Err()
}

// plan groups the files that are joined by time, and keeps the groups in the command's order.
func (r *Reader) plan(members []*member) ([][]*member, error) {
	var fresh []*member
	for _, m := range members {
		if !m.pipe && !m.followed && !m.file.included && !slices.ContainsFunc(fresh, func(other *member) bool { return other.path == m.path }) {
			fresh = append(fresh, m)
		}
	}
	leaders, err := r.findJoins(fresh)
	if err != nil {
		return nil, err
	}
	var groups [][]*member
	byLeader, byAlignment := map[*member]int{}, map[*alignment]int{}
	for _, m := range members {
		at, found := len(groups), false
		if leader := leaders[m]; leader != nil {
			if _, found = byLeader[leader]; !found {
				byLeader[leader] = at
			}
			at = byLeader[leader]
		} else if m.file != nil && m.file.Alignment != nil {
			if _, found = byAlignment[m.file.Alignment]; !found {
				byAlignment[m.file.Alignment] = at
			}
			at = byAlignment[m.file.Alignment]
		}
		if !found {
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], m)
	}
	for _, group := range groups {
		for _, m := range group {
			if joined := len(group) > 1; joined != m.joined {
				m.joined, m.survey = joined, nil // its lone channel may go by another name now
			}
		}
	}
	return groups, nil
}

// findJoins links files that share no channel and overlap in time. It returns, for each file that
// has such a partner, the one that stands for its group.
func (r *Reader) findJoins(files []*member) (map[*member]*member, error) {
	leaders := map[*member]*member{}
	if len(files) < 2 {
		return leaders, nil
	}
	names := make([]map[string]int, len(files))
	for i, m := range files {
		m.joined = true
		names[i] = r.timedChannels(m)
	}
	for i, m := range files {
		for j, other := range files[:i] {
			if !disjoint(names[i], names[j]) || leaders[m] != nil && leaders[m] == leaders[other] {
				continue
			}
			if err := errors.Join(r.survey(m), r.survey(other)); err != nil {
				return nil, err
			}
			if m.survey.First <= other.survey.Last && other.survey.First <= m.survey.Last {
				unite(leaders, m, other)
			}
		}
	}
	return leaders, r.ctx.Err()
}

// timedChannels returns the names of a file's channels, or nil if it has no times or cannot be
// read. The latter is reported when its turn comes, after the rows of the files before it.
func (r *Reader) timedChannels(m *member) map[string]int {
	s, err := r.openSheet(m, &Report{}, false, false)
	if err != nil {
		return nil
	}
	defer s.close()
	switch {
	case !s.layout.Timed():
		return nil
	case s.isLong() && r.survey(m) == nil:
		return m.survey.index
	}
	names := map[string]int{}
	for c, column := range s.frame.Columns {
		if channel, wanted := s.channel(s.layout.Names[c], ""); wanted && column.Role == frame.Channel && !layout.NamesAside(column.Name) {
			names[channel.Name] = c
		}
	}
	return names
}

func disjoint(a, b map[string]int) bool {
	for name := range a {
		if _, shared := b[name]; shared {
			return false
		}
	}
	return len(a) > 0 && len(b) > 0
}

func unite(leaders map[*member]*member, a, b *member) {
	if leaders[b] == nil {
		leaders[b] = b
	}
	if old := leaders[a]; old != nil {
		for m, leader := range leaders {
			if leader == old {
				leaders[m] = leaders[b]
			}
		}
	}
	leaders[a] = leaders[b]
}
