package export

import "github.com/buffet-io/buffet/internal/frame"

// columns returns empty columns of one kind.
func columns(kind frame.Kind, names ...string) (f frame.Frame) {
	for _, name := range names {
		f = append(f, frame.Column{Name: name, Kind: kind})
	}
	return f
}

// line appends a line to a frame. Each call takes the next columns, and returns those that are left.
type line frame.Frame

func (l line) ints(values ...int64) line {
	for i, value := range values {
		l[i].Ints = append(l[i].Ints, value)
	}
	return l[len(values):]
}

func (l line) floats(values ...float64) line {
	for i, value := range values {
		l[i].Floats = append(l[i].Floats, value)
	}
	return l[len(values):]
}

func (l line) texts(values ...string) line {
	for i, value := range values {
		l[i].Texts = append(l[i].Texts, value)
	}
	return l[len(values):]
}
