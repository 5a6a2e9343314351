package clock

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"
)

// OrderFinder works out the order of a column's dates. An order is out if a date is impossible in
// it, or if it makes the times leap by weeks where another order has them run on evenly.
type OrderFinder struct {
	readings [YearFirst + 1]reading
	// fixed is set once a date has been seen that reads the same in every order.
	fixed bool
	// doubtful holds, at each order, the first date on which the other two disagree.
	doubtful [YearFirst + 1]string
}

// reading follows the column in one order.
type reading struct {
	valid    int
	last     int64
	shortest float64 // of the gaps above zero
	longest  float64
	gaps     int
}

// Add takes the next cell.
func (f *OrderFinder) Add(text []byte) {
	var s spelling
	if !s.scan(text) {
		return
	}
	var walls [YearFirst + 1]int64
	var valid [YearFirst + 1]bool
	for order := range YearFirst + 1 {
		walls[order], valid[order] = s.wall(order)
		// A named month leaves only yy-Mon-dd in doubt, which is rare enough to need the flag.
		if valid[order] = valid[order] && (order != YearFirst || s.namedMonth == 0); valid[order] {
			f.readings[order].add(walls[order])
			f.fixed = f.fixed || s.digits[0] == 4 || s.namedMonth > 0
		}
	}
	for order := range f.doubtful {
		if a, b := (order+1)%3, (order+2)%3; valid[a] && valid[b] && walls[a] != walls[b] && f.doubtful[order] == "" {
			f.doubtful[order] = string(text)
		}
	}
}

func (r *reading) add(wall int64) {
	if gap := math.Abs(float64(wall) - float64(r.last)); r.valid > 0 && gap > 0 {
		if r.gaps == 0 || gap < r.shortest {
			r.shortest = gap
		}
		r.longest = max(r.longest, gap)
		r.gaps++
	}
	r.last = wall
	r.valid++
}

// unevenness is the longest gap over the shortest. Gaps under a day count as a day, as a night
// without readings says nothing.
func (r reading) unevenness() float64 {
	const day = float64(24 * time.Hour)
	return max(r.longest, day) / max(r.shortest, day)
}

// candidates returns the orders that are not out.
func (f *OrderFinder) candidates() []Order {
	mostValid, evenest := 0, math.Inf(1)
	for _, r := range f.readings {
		mostValid = max(mostValid, r.valid)
	}
	for _, r := range f.readings {
		if r.valid == mostValid {
			evenest = min(evenest, r.unevenness())
		}
	}
	var orders []Order
	for order, r := range f.readings {
		if r.valid == mostValid && r.unevenness() < 8*evenest {
			orders = append(orders, Order(order))
		}
	}
	return orders
}

// Settled reports whether more cells could not change the order.
func (f *OrderFinder) Settled() bool { return f.fixed || len(f.candidates()) == 1 }

// Order returns the order, or an error if the cells so far can be read in two ways.
func (f *OrderFinder) Order() (Order, error) {
	orders := f.candidates()
	doubtful := ""
	for i, a := range orders {
		for _, b := range orders[:i] {
			doubtful = cmp.Or(doubtful, f.doubtful[3-a-b])
		}
	}
	if doubtful == "" {
		return orders[0], nil
	}
	var s spelling
	s.scan([]byte(doubtful))
	var choices []string
	for _, order := range orders {
		if wall, ok := s.wall(order); ok {
			choices = append(choices, fmt.Sprintf("--time-format %s for %s", order, time.Unix(0, wall).UTC().Format("2 January 2006")))
		}
	}
	return 0, fmt.Errorf("the date %q can be read in more than one way: give %s", doubtful, strings.Join(choices, ", or "))
}
