package parquetfile

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/buffet-io/buffet/internal/input/origin"
)

const maxPageHeader = 1 << 20

// pages is the place in one column's chunk of a row group.
type pages struct {
	at, end    int64
	codec      format.CompressionCodec
	dictionary dictionary
	// left counts the rows of the page that are not yet decoded.
	left   int
	levels runs
	data   *input
	next   func() value
	// held is the size of the page, which counts against MaxHeldBytes with the dictionary's.
	held int64
}

// nextPage moves on to the column's next page of rows.
func (d *decoder) nextPage(c *column) error {
	for c.left = 0; c.left == 0; {
		var header format.PageHeader
		body, err := d.readPage(c, &header)
		if err != nil {
			return err
		}
		size := int64(header.UncompressedPageSize)
		if d.held += size - c.held; size < 0 || d.held > MaxHeldBytes {
			return fmt.Errorf("the pages of one row take more than the limit of %d MiB", MaxHeldBytes>>20)
		}
		c.held = size
		switch {
		case header.Type == format.DictionaryPage:
			body, err = d.decompress(c.codec, body, size)
			c.dictionary, c.held = newDictionary(body, c.size), 0
		case header.Type == format.DataPage && header.DataPageHeader.Valid:
			err = d.startPageV1(c, &header.DataPageHeader.V, body, size)
		case header.Type == format.DataPageV2 && header.DataPageHeaderV2.Valid:
			err = d.startPageV2(c, &header.DataPageHeaderV2.V, body, size)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) readPage(c *column, header *format.PageHeader) ([]byte, error) {
	var length int
	err := errDamaged
	for size := int64(256); err != nil && size <= maxPageHeader; size *= 16 {
		var data []byte
		if data, err = d.read(c.at, min(size, c.end-c.at)); err == nil {
			length, err = unmarshal(data, header)
		}
	}
	if err != nil {
		return nil, err
	}
	start := c.at + int64(length)
	if c.at = start + int64(header.CompressedPageSize); c.at > c.end || d.held+int64(header.CompressedPageSize) > MaxHeldBytes {
		return nil, errDamaged
	}
	body, err := d.read(start, int64(header.CompressedPageSize))
	if err == nil && header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(body) {
		return nil, errors.New("a page does not match its checksum")
	}
	return body, err
}

func (d *decoder) startPageV1(c *column, header *format.DataPageHeader, body []byte, size int64) error {
	body, err := d.decompress(c.codec, body, size)
	if err != nil {
		return err
	}
	in := &input{data: body}
	var levels []byte
	if c.depth > 0 {
		if header.DefinitionLevelEncoding != format.RLE {
			return fmt.Errorf("the level encoding %s cannot be read", header.DefinitionLevelEncoding)
		}
		levels = in.take(in.fixed(4))
	}
	return c.start(header.NumValues, header.Encoding, levels, in)
}

func (d *decoder) startPageV2(c *column, header *format.DataPageHeaderV2, body []byte, size int64) (err error) {
	in := &input{data: body}
	in.take(uint64(header.RepetitionLevelsByteLength))
	levels := in.take(uint64(header.DefinitionLevelsByteLength))
	if size -= int64(len(body) - len(in.data)); size > 0 && (!header.IsCompressed.Valid || header.IsCompressed.V) {
		if in.data, err = d.decompress(c.codec, in.data, size); err != nil {
			return err
		}
	}
	return c.start(header.NumValues, header.Encoding, levels, in)
}

func (c *column) start(rows int32, encoding format.Encoding, levels []byte, in *input) (err error) {
	if rows < 0 || in.bad {
		return errDamaged
	}
	c.left, c.data, c.levels = int(rows), in, runs{in: &input{data: levels}, width: uint64(bits.Len64(c.depth))}
	c.next, err = c.values(encoding, in)
	return err
}

// decompress takes no more memory than the packed bytes can justify, whatever size they claim.
func (d *decoder) decompress(codec format.CompressionCodec, packed []byte, size int64) (data []byte, err error) {
	const maxBlockExpansion = 256 // LZ4's, and more than Snappy's
	var reader io.Reader
	switch codec {
	case format.Uncompressed:
		return packed, nil
	case format.Snappy:
		if n, err := snappy.DecodedLen(packed); err != nil || int64(n) != size || size > maxBlockExpansion*int64(len(packed)) {
			return nil, errDamaged
		}
		return snappy.Decode(nil, packed)
	case format.Lz4Raw:
		data = make([]byte, min(size, maxBlockExpansion*int64(len(packed))))
		n, err := lz4.UncompressBlock(packed, data)
		return data[:max(0, n)], err
	case format.Gzip:
		reader, err = gzip.NewReader(bytes.NewReader(packed))
	case format.Brotli:
		reader = brotli.NewReader(bytes.NewReader(packed))
	case format.Zstd:
		if d.zstd == nil {
			if d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(origin.MaxZstdWindow)); err != nil {
				return nil, err
			}
		}
		reader, err = d.zstd, d.zstd.Reset(bytes.NewReader(packed))
	default:
		return nil, fmt.Errorf("the compression %s cannot be read: save the file with Snappy or zstd", codec)
	}
	out := bytes.NewBuffer(make([]byte, 0, min(size, 16*int64(len(packed)))+bytes.MinRead))
	if err == nil {
		_, err = io.CopyN(out, reader, size)
	}
	return out.Bytes(), err
}
