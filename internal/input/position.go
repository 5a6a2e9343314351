package input

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/fxamacker/cbor/v2"

	"github.com/buffet-io/buffet/internal/input/align"
	"github.com/buffet-io/buffet/internal/input/origin"
)

// positionVersion is the first byte of a position. The rest is CBOR.
const positionVersion = 1

// position is how far each input of a feed has been read. Inputs are known by their content, so
// one that is moved or renamed is not read again.
type position struct {
	_     struct{} `cbor:",toarray"`
	Files []*fileState
	// Step is that of the feed's aligned rows, or 0.
	Step time.Duration
	// Memory holds the last readings of counters and held channels.
	Memory map[string]align.Last
	// Counters, Missing and Channels are the flags of those names, as last given.
	Counters, Missing []string
	Channels          string
}

// carry keeps in force the flags without which a channel's readings would change their meaning.
func (p *position) carry(flags Flags) Flags {
	if len(flags.Counters) > 0 {
		p.Counters = flags.Counters
	}
	if len(flags.Missing) > 0 {
		p.Missing = flags.Missing
	}
	if path, err := filepath.Abs(flags.Channels); flags.Channels != "" && err == nil {
		p.Channels = path
	}
	flags.Counters, flags.Missing, flags.Channels = p.Counters, p.Missing, cmp.Or(flags.Channels, p.Channels)
	return flags
}

type fileState struct {
	_ struct{} `cbor:",toarray"`
	// Path is a hash of the file's absolute path, or 0 if other content may rightly appear there.
	Path uint64
	// Head is the hash of the first HeadBytes bytes, and Hash that of the first Offset.
	HeadBytes, Offset int64
	Head, Hash        uint64
	// Count is the decoder's place, and Clock the last time if local times need it.
	Count, Clock int64
	// Late lists the columns that have become channels since the first rows.
	Late []string
	// Done is set once the file has been read to its end.
	Done      bool
	Alignment *alignment

	included bool
}

// alignment is shared by files that are aligned together.
type alignment struct {
	_     struct{} `cbor:",toarray"`
	Group int
	Grid  align.Grid
	// If there have been Rows, the last was at Through, and they took Taken readings.
	Rows           bool
	Through, Taken int64
}

func (p *position) include(file *fileState) {
	if !file.included {
		file.included, p.Files = true, append(p.Files, file)
	}
}

// mark notes how far a sheet has been read.
func (f *fileState) mark(s *sheet) {
	f.Offset, f.Count, f.Hash, f.Done = s.stream.Offset(), s.decoder.Count(), s.stream.Hash(), false
	if f.HeadBytes == 0 {
		f.HeadBytes = min(f.Offset, origin.HeadBytes)
		f.Head = s.stream.HeadHash(int(f.HeadBytes))
	}
}

var positionEncoding, _ = cbor.CoreDetEncOptions().EncMode() // the library's own options are valid

func (p *position) encode() []byte {
	data, err := positionEncoding.Marshal(p)
	if err != nil {
		panic(err) // every field has a type that CBOR can hold
	}
	return append([]byte{positionVersion}, data...)
}

func decodePosition(data []byte) (*position, error) {
	p := &position{}
	if len(data) > 0 {
		if data[0] != positionVersion {
			return nil, fmt.Errorf("the feed's position has version %d, and this Buffet reads version %d", data[0], positionVersion)
		}
		decoder, err := cbor.DecOptions{MaxArrayElements: math.MaxInt32}.DecMode()
		if err == nil {
			err = decoder.Unmarshal(data[1:], p)
		}
		if err != nil || slices.Contains(p.Files, nil) {
			return nil, errors.Join(errors.New("the feed's position is damaged"), err)
		}
	}
	if p.Memory == nil {
		p.Memory = map[string]align.Last{}
	}
	groups := map[int]*alignment{}
	for _, file := range p.Files {
		if file.included = true; file.Alignment != nil {
			if groups[file.Alignment.Group] == nil {
				groups[file.Alignment.Group] = file.Alignment
			}
			file.Alignment = groups[file.Alignment.Group]
		}
	}
	return p, nil
}

func pathHash(path string) uint64 {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return xxhash.Sum64String(path)
}

// matcher pairs the files of a command with those of the position.
type matcher struct {
	reader  *Reader
	claimed map[*fileState]bool
	heads   map[string][]byte
	proofs  map[extent]proof
}

type extent struct {
	path   string
	offset int64
}

// proof is the hash of a file's first bytes, and whether it has exactly or at least that many.
type proof struct {
	hash          uint64
	enough, whole bool
}

// match gives each regular file the state under which it has been read before, if any.
func (r *Reader) match(members []*member) error {
	m := matcher{reader: r, claimed: map[*fileState]bool{}, heads: map[string][]byte{}, proofs: map[extent]proof{}}
	for _, samePath := range []bool{true, false} {
		for _, member := range members {
			if err := m.claim(member, samePath); err != nil {
				return err
			}
		}
	}
	for _, member := range members {
		if member.file != nil || member.pipe {
			continue
		}
		member.file = &fileState{Path: pathHash(member.path)}
		for _, file := range r.position.Files {
			if file.Path != member.file.Path || m.claimed[file] {
				continue
			}
			if !member.followed || startsAs(m.heads[member.path], file) {
				return changed(member.path)
			}
			file.Path = 0
			r.report.note("%s was rotated while nothing followed it: to read the old file's last rows, name it too", member.path)
		}
	}
	return nil
}

func changed(name string) error {
	return fmt.Errorf("%s has changed in the part that this feed has already read: restore it, put new rows at its end or in a file "+
		"of another name, or start afresh with another --feed or --out", name)
}

func startsAs(head []byte, file *fileState) bool {
	return int64(len(head)) >= file.HeadBytes && xxhash.Sum64(head[:file.HeadBytes]) == file.Head
}

func (m *matcher) claim(member *member, samePath bool) error {
	if member.file != nil || member.pipe {
		return nil
	}
	path := pathHash(member.path)
	for _, file := range m.reader.position.Files {
		if m.claimed[file] || (file.Path == path) != samePath || !samePath && file.Offset == 0 {
			continue
		}
		found, err := m.prove(member.path, file)
		if err != nil {
			return err
		}
		if file.Offset == 0 || found.enough && found.hash == file.Hash {
			m.claimed[file], file.Path = true, path
			member.file, member.finished = file, file.Done && found.whole && !member.followed
			return nil
		}
	}
	return nil
}

func (m *matcher) prove(path string, file *fileState) (proof, error) {
	at := extent{path, file.Offset}
	head, seen := m.heads[path]
	if found, known := m.proofs[at]; known || seen && !startsAs(head, file) {
		return found, nil
	}
	stream, err := m.reader.openStream(path, true, false)
	if err != nil {
		return proof{}, err
	}
	defer stream.Close()
	_ = stream.Fill(origin.HeadBytes, origin.Forever) // a short file has a short head, and a failure comes again below
	if m.heads[path] = slices.Clone(stream.Window()); !startsAs(stream.Window(), file) {
		return proof{}, nil
	}
	if err = stream.SkipTo(file.Offset, origin.Forever); err != nil && !errors.Is(err, io.EOF) {
		return proof{}, err
	}
	m.proofs[at] = proof{stream.Hash(), err == nil, errors.Is(stream.Fill(1, origin.Forever), io.EOF)}
	return m.proofs[at], nil
}

// matchPipe takes a pipe that starts as an earlier input did to be that input again.
func (r *Reader) matchPipe(stream *origin.Stream) *fileState {
	if len(r.position.Files) > 0 && stream.Fill(1, origin.Forever) == nil {
		for _, file := range slices.Backward(r.position.Files) {
			if file.Path == 0 && file.Offset > 0 && !r.piped[file] {
				_ = stream.Fill(int(file.HeadBytes), origin.Briefly) // too few bytes make it a new input
				if startsAs(stream.Window(), file) {
					r.piped[file] = true
					return file
				}
			}
		}
	}
	return &fileState{}
}
