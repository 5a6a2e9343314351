package frame

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/parquet-go/parquet-go"

	"github.com/buffet-io/buffet/internal/table"
)

// ParquetFile reads the columns of a file that this package wrote.
type ParquetFile struct{ file *parquet.File }

// OpenParquet reads a file's footer.
func OpenParquet(file *os.File) (ParquetFile, error) {
	info, err := file.Stat()
	if err != nil {
		return ParquetFile{}, err
	}
	opened, err := parquet.OpenFile(file, info.Size(),
		parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(64<<10))
	return ParquetFile{opened}, err
}

// Columns returns the number of columns.
func (p ParquetFile) Columns() int { return len(p.file.Schema().Fields()) }

// Rows returns the number of rows.
func (p ParquetFile) Rows() int { return int(p.file.NumRows()) }

// Read appends the file's column of that index to c, whose kind must be that column's.
func (p ParquetFile) Read(index int, c *Column) error {
	if index >= p.Columns() {
		return fmt.Errorf("it has no column %s", c.Name)
	}
	want := c.Len() + p.Rows()
	for _, group := range p.file.RowGroups() {
		if err := readChunk(group.ColumnChunks()[index], c); err != nil {
			return err
		}
	}
	if c.Len() != want {
		return fmt.Errorf("column %s is cut short", c.Name)
	}
	return nil
}

func readChunk(chunk parquet.ColumnChunk, c *Column) error {
	reader := parquet.NewColumnChunkValueReader(chunk)
	defer reader.Close()
	values, texts := make([]parquet.Value, strideRows), map[string]string{}
	for {
		n, err := reader.ReadValues(values)
		appendValues(c, values[:n], texts)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// appendValues keeps one copy of each distinct text in texts.
func appendValues(c *Column, values []parquet.Value, texts map[string]string) {
	for i := range values {
		switch value := &values[i]; {
		case c.Kind == Text:
			text, seen := texts[string(value.ByteArray())]
			if !seen {
				text = string(value.ByteArray())
				texts[text] = text
			}
			c.Texts = append(c.Texts, text)
		case c.Kind == Time && value.IsNull():
			c.Ints = append(c.Ints, table.NoTime)
		case c.Kind == Time || c.Kind == Int:
			c.Ints = append(c.Ints, value.Int64())
		case value.IsNull():
			c.Floats = append(c.Floats, math.NaN())
		case c.Kind == Float32:
			c.Floats = append(c.Floats, float64(value.Float()))
		default:
			c.Floats = append(c.Floats, value.Double())
		}
	}
}
