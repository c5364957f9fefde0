package sample

import (
	"encoding/json"
	"fmt"
)

// A Shop is a database after some trade.
type Shop struct {
	Customers Table[Customer]
	Orders    Table[Order]
	Lines     Table[Line]
}

// A Customer is a row of the shop's database.
type Customer struct {
	ID      int    `json:"id"`
	Name    string `json:"name"`
	Country string `json:"country"`
}

// An Order is a row of the shop's database.
type Order struct {
	ID         int `json:"id"`
	CustomerID int `json:"customer_id"`
}

// A Line is one product in an Order.
type Line struct {
	ID       int         `json:"id"`
	OrderID  int         `json:"order_id"`
	Product  string      `json:"product"`
	Quantity int         `json:"quantity"`
	Price    json.Number `json:"price"`
}

// A Table is rows by ID, and the changes that led to them.
type Table[T any] struct {
	Rows    map[int]*T
	Changes []Change[T]
}

// A Change is an event as Debezium writes it.
type Change[T any] struct {
	Op     string `json:"op"`
	Before *T     `json:"before"`
	After  *T     `json:"after"`
}

func (t *Table[T]) put(id int, row T) {
	change := Change[T]{"u", t.Rows[id], &row}
	if change.Before == nil {
		change.Op = "c"
	}
	if t.Rows == nil {
		t.Rows = map[int]*T{}
	}
	t.Rows[id], t.Changes = &row, append(t.Changes, change)
}

func (t *Table[T]) delete(id int) {
	t.Changes = append(t.Changes, Change[T]{"d", t.Rows[id], nil})
	delete(t.Rows, id)
}

// NewShop takes orders. Some lines are corrected, every tenth order is
// cancelled, and then some customers move.
func NewShop(seed uint64) *Shop {
	const customers = 20
	d, s := newDice(seed), &Shop{}
	settle := func(id int) {
		s.Customers.put(id, Customer{id, fmt.Sprint("Customer ", id), d.oneOf("DE", "FR", "JP", "US")})
	}
	for id := 1; id <= customers; id++ {
		settle(id)
	}
	for id := 1; id <= 150; id++ {
		s.Orders.put(id, Order{id, 1 + (id-1)%customers})
		lines := 1 + d.IntN(3)
		for i := range lines {
			line := Line{10*id + i, id, d.oneOf("kettle", "mug", "teapot", "tray"), 1 + d.IntN(4), Hundredths(295 + d.IntN(5000))}
			s.Lines.put(line.ID, line)
			if d.IntN(5) == 0 {
				line.Quantity++
				s.Lines.put(line.ID, line)
			}
		}
		if id%10 == 0 {
			for i := range lines {
				s.Lines.delete(10*id + i)
			}
			s.Orders.delete(id)
		}
	}
	for id := 2; id <= customers; id += 3 {
		settle(id)
	}
	return s
}
