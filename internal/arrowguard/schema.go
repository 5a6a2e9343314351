package arrowguard

import (
	"errors"
	"fmt"
)

// Limits on a schema.
const (
	MaxFields  = 1 << 17
	MaxNesting = 32
)

// Type is a field's type, numbered as in Arrow's Schema.fbs.
type Type uint8

// The types.
const (
	Null Type = iota + 1
	Int
	Float
	Binary
	Utf8
	Bool
	Decimal
	Date
	Time
	Timestamp
	Interval
	List
	Struct
	Union
	FixedSizeBinary
	FixedSizeList
	Map
	Duration
	LargeBinary
	LargeUtf8
	LargeList
	RunEndEncoded
	BinaryView
	Utf8View
	ListView
	LargeListView
)

// Schema is a checked Arrow schema.
type Schema struct {
	Fields   []Field
	Metadata map[string]string
	// Dictionaries holds the type of each dictionary's values, by id.
	Dictionaries map[int64]*Field
}

// Field is a column or a part of one.
type Field struct {
	Name     string
	Metadata map[string]string
	Type     Type
	// Bits is the width of a value, or of an offset, in the second buffer. It is 0 if there is none.
	Bits   int
	Signed bool
	// Nanoseconds is what a value of a temporal type counts.
	Nanoseconds int64
	Zoned       bool
	Scale       int
	// Encoded is set if the field holds indices, of type Int, into the dictionary with this id.
	Encoded    bool
	Dictionary int64
	Children   []Field

	buffers  int
	listSize int64
}

// Schema decodes a message of kind SchemaMessage.
func (m *Message) Schema() (*Schema, error) {
	if m.Kind != SchemaMessage {
		return nil, errors.New("it does not start with a schema")
	}
	if m.header.integer(0, 2, 0) != 0 {
		return nil, errors.New("it is big-endian")
	}
	s := &Schema{Metadata: m.header.keyValues(2), Dictionaries: map[int64]*Field{}}
	m.header.vector(3, 8)
	count := 0
	var err error
	if s.Fields, err = s.fields(m.header.objects(1), 0, &count); err == nil && m.meta.bad {
		err = errMetadata
	}
	return s, err
}

func (s *Schema) fields(objects []object, depth int, count *int) ([]Field, error) {
	if *count += len(objects); *count > MaxFields || depth > MaxNesting && len(objects) > 0 {
		return nil, fmt.Errorf("it is past the limit of %d fields or %d levels of nesting", MaxFields, MaxNesting)
	}
	fields := make([]Field, len(objects))
	for i, o := range objects {
		f := &fields[i]
		*f = Field{Name: o.text(0), Type: Type(o.integer(2, 1, 0)), Metadata: o.keyValues(6)}
		var err error
		if f.Children, err = s.fields(o.objects(5), depth+1, count); err != nil {
			return nil, err
		}
		ok := f.describe(o.object(3))
		if encoding := o.object(4); encoding.m != nil && ok {
			values := *f
			*f = Field{Name: f.Name, Metadata: f.Metadata, Type: Int, Bits: 32, Signed: true, buffers: 2, Encoded: true, Dictionary: encoding.integer(0, 8, 0)}
			s.Dictionaries[f.Dictionary] = &values
			if index := encoding.object(1); index.m != nil {
				ok = f.describe(index)
			}
		}
		if !ok {
			return nil, fmt.Errorf("field %q has a damaged or unknown type", f.Name)
		}
	}
	return fields, nil
}

// describe fills in the field's layout from the table of its type.
func (f *Field) describe(t object) bool {
	unit := func(absent int64) bool {
		u := t.integer(0, 2, absent)
		f.Nanoseconds = [...]int64{1e9, 1e6, 1e3, 1}[u&3]
		return u <= 3
	}
	f.buffers = 2
	children, ok := 0, true
	switch f.Type {
	case Null:
		f.buffers = 0
	case Int:
		f.Bits, f.Signed = int(t.integer(0, 4, 0)), t.integer(1, 1, 0) != 0
		ok = f.Bits == 8 || f.Bits == 16 || f.Bits == 32 || f.Bits == 64
	case Float:
		precision := t.integer(0, 2, 0)
		f.Bits, ok = 16<<(precision&3), precision <= 2
	case Bool:
		f.Bits = 1
	case Decimal:
		f.Scale, f.Bits = int(int32(t.integer(1, 4, 0))), int(t.integer(2, 4, 128))
		ok = f.Bits == 32 || f.Bits == 64 || f.Bits == 128 || f.Bits == 256
	case Date:
		if f.Bits, f.Nanoseconds = 64, 1e6; t.integer(0, 2, 1) == 0 {
			f.Bits, f.Nanoseconds = 32, 86400e9
		}
	case Time:
		f.Bits = int(t.integer(1, 4, 32))
		ok = unit(1) && (f.Bits == 32 || f.Bits == 64)
	case Timestamp:
		f.Bits, f.Zoned, ok = 64, t.text(1) != "", unit(0)
	case Duration:
		f.Bits, ok = 64, unit(1)
	case Interval:
		f.Bits = 32 << (t.integer(0, 2, 0) & 3)
	case FixedSizeBinary:
		f.Bits = 8 * int(t.integer(0, 4, 0))
	case Binary, Utf8:
		f.Bits, f.buffers = 32, 3
	case LargeBinary, LargeUtf8:
		f.Bits, f.buffers = 64, 3
	case BinaryView, Utf8View:
		f.Bits = 128
	case List, Map:
		f.Bits, children = 32, 1
	case LargeList:
		f.Bits, children = 64, 1
	case ListView, LargeListView:
		f.buffers, children = 3, 1
	case FixedSizeList:
		f.buffers, children, f.listSize = 1, 1, t.integer(0, 4, 0)
	case Struct:
		f.buffers, children = 1, len(f.Children)
	case Union:
		f.buffers, children = 1+int(t.integer(0, 2, 0)&1), len(f.Children)
		t.vector(1, 4)
	case RunEndEncoded:
		f.buffers, children = 0, 2
	default:
		ok = false
	}
	return ok && children == len(f.Children)
}
