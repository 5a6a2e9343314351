package arrowguard

import (
	"encoding/binary"
	"errors"
)

var errMetadata = errors.New("its metadata is damaged")

// metadata is a FlatBuffer read with every access checked. After a bad one, reads return zeros.
type metadata struct {
	data []byte
	bad  bool
	// work bounds the tables and text visited, as a FlatBuffer can point to one many times.
	work int
}

// object is a FlatBuffers table. The zero value has no fields.
type object struct {
	m          *metadata
	at, vtable int
}

func (m *metadata) bytes(at, n int) []byte {
	if at < 0 || n < 0 || n > len(m.data)-at {
		m.bad = true
		return nil
	}
	return m.data[at : at+n]
}

func (m *metadata) unsigned(at, size int) int64 {
	var word [8]byte
	copy(word[:], m.bytes(at, size))
	return int64(binary.LittleEndian.Uint64(word[:]))
}

func (m *metadata) follow(at int) int { return at + int(m.unsigned(at, 4)) }

func (m *metadata) spend(n int) {
	if m.work += n; m.work > 8*len(m.data) {
		m.bad = true
	}
}

// objectAt returns the table that the offset at a place points to.
func (m *metadata) objectAt(pointer int) object {
	at := m.follow(pointer)
	m.spend(8)
	return object{m, at, at - int(int32(m.unsigned(at, 4)))}
}

// field returns where a field lies, or 0 if it is absent.
func (o object) field(slot int) int {
	if o.m == nil || o.m.bad || 4+2*slot >= int(o.m.unsigned(o.vtable, 2)) {
		return 0
	}
	if offset := int(o.m.unsigned(o.vtable+4+2*slot, 2)); offset != 0 {
		return o.at + offset
	}
	return 0
}

func (o object) integer(slot, size int, absent int64) int64 {
	if at := o.field(slot); at != 0 {
		return o.m.unsigned(at, size)
	}
	return absent
}

func (o object) object(slot int) object {
	if at := o.field(slot); at != 0 {
		return o.m.objectAt(at)
	}
	return object{}
}

// vector returns the bytes of a vector's elements, and where they start.
func (o object) vector(slot, size int) (elements []byte, start int) {
	at := o.field(slot)
	if at == 0 {
		return nil, 0
	}
	at = o.m.follow(at)
	elements = o.m.bytes(at+4, size*int(o.m.unsigned(at, 4)))
	o.m.spend(len(elements))
	return elements, at + 4
}

func (o object) text(slot int) string {
	text, _ := o.vector(slot, 1)
	return string(text)
}

func (o object) objects(slot int) []object {
	pointers, start := o.vector(slot, 4)
	var objects []object
	for i := 0; i < len(pointers) && !o.m.bad; i += 4 {
		objects = append(objects, o.m.objectAt(start+i))
	}
	return objects
}

func (o object) keyValues(slot int) map[string]string {
	var pairs map[string]string
	for _, pair := range o.objects(slot) {
		if pairs == nil {
			pairs = map[string]string{}
		}
		pairs[pair.text(0)] = pair.text(1)
	}
	return pairs
}
