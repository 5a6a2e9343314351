package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/buffet-io/buffet/internal/input/arrowfile"
	"github.com/buffet-io/buffet/internal/input/delimited"
	"github.com/buffet-io/buffet/internal/input/frame"
	"github.com/buffet-io/buffet/internal/input/jsonl"
	"github.com/buffet-io/buffet/internal/input/lineproto"
	"github.com/buffet-io/buffet/internal/input/origin"
	"github.com/buffet-io/buffet/internal/input/parquetfile"
)

const sniffBytes = 16 << 10

// foreign lists the starts of files that people may well try, with what to do about each.
var foreign = []struct{ magic, advice string }{
	{"PK\x03\x04", "is a workbook or a zip archive: save the sheet as CSV, or unpack it"},
	{"\xd0\xcf\x11\xe0", "is a workbook: save the sheet as CSV"},
	{"FEA1", "is Feather version 1: save it again as version 2"},
	{"SQLite format 3", "is a database: export the table as CSV"},
	{"\x89HDF", "is HDF5: save the table as CSV or Parquet"},
	{"\xfd7zXZ", "is compressed with xz: decompress it first"},
	{"BZh9", "is compressed with bzip2: decompress it first"},
	{"<?xml", "is XML: save the table as CSV"},
}

// newDecoder tells the format by the first bytes, never by the name. It returns io.EOF if there is
// nothing to read.
func (s *settings) newDecoder(stream *origin.Stream) (frame.Decoder, error) {
	err := stream.Fill(sniffBytes, origin.NoWait)
	for errors.Is(err, origin.ErrIdle) && !canSniff(stream.Window()) {
		if err = stream.Extend(sniffBytes); err == nil {
			err = origin.ErrIdle
		}
	}
	head := stream.Window()
	if len(head) == 0 {
		return nil, err
	}
	for _, format := range foreign {
		if bytes.HasPrefix(head, []byte(format.magic)) {
			return nil, fmt.Errorf("%s %s", stream.Name, format.advice)
		}
	}
	switch text := afterComments(head); {
	case bytes.HasPrefix(head, []byte(arrowfile.FileMagic+"\x00")), bytes.HasPrefix(head, []byte(arrowfile.StreamMagic)):
		return arrowfile.New(stream)
	case bytes.HasPrefix(head, []byte(parquetfile.Magic+"\x15")), bytes.HasPrefix(head, []byte(parquetfile.Magic)) && isBinary(head):
		return parquetfile.New(stream)
	case isBinary(head):
		return nil, fmt.Errorf("%s is not text, Arrow or Parquet; if it is UTF-16 text without a byte-order mark, give --encoding utf-16le", stream.Name)
	case jsonl.Recognizes(text):
		return jsonl.New(stream), nil
	case lineproto.Recognizes(text):
		return lineproto.New(stream, s.lines), nil
	}
	decoder, err := delimited.New(stream, s.delimited)
	if errors.Is(err, io.EOF) {
		return nil, io.EOF
	}
	return decoder, err
}

func canSniff(head []byte) bool {
	return len(head) >= sniffBytes || len(head) > 8 && isBinary(head) || bytes.ContainsAny(afterComments(head), "\r\n")
}

func afterComments(text []byte) []byte {
	for {
		text = bytes.TrimLeft(text, " \t\r\n\ufeff")
		if !bytes.HasPrefix(text, []byte("#")) && !bytes.HasPrefix(text, []byte("//")) && !bytes.HasPrefix(text, []byte("```")) &&
			!bytes.HasPrefix(text, []byte("CREATE DATABASE ")) {
			return text
		}
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
}

// isBinary looks at the very start only, as loggers pad cells and cut-off files with NULs.
func isBinary(head []byte) bool {
	head = head[:min(len(head), 64)]
	controls := 0
	for _, c := range head {
		if c < '\t' || '\r' < c && c < ' ' {
			controls++
		}
	}
	return controls > 3
}
