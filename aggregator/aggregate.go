package aggregator

import (
	"fmt"
	"math"
	"reflect"

	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/plan/process"
)

// Aggregate is a [Step] that sums up records of type V in a state S, and shows it
// as a field of type R. It stands wherever [Node.Aggregate] can, in any window and
// beside any other, except in a table that follows a table. All four fields are
// required.
//
// States are merged where records are read, again at their key's owner, and when
// sessions join or a query rolls windows up. They are kept as JSON.
//
// A failure in Add rejects that record. One in Merge or Result has no record to
// blame, so it stops the partition before anything is committed. The fixed
// program goes on from there.
type Aggregate[V, S, R any] struct {
	// Name is the field that gets the result.
	Name string
	// Add returns what one record adds: the state of a group that has no other.
	// Here is the place to refuse a record.
	Add func(Record[V]) (S, error)
	// Merge returns the state of two groups together, and may reuse either. It
	// must give the same for any order and grouping of the records.
	Merge func(a, b S) S
	// Result returns the field's value. A float64 that is NaN or infinite shows
	// as null, as does a group with no records.
	Result func(S) R
}

func (a Aggregate[V, S, R]) addTo(c call) {
	one := onRecord(a.Add, func(state S) (value.Value, error) {
		text, err := encode(&state)
		if err == nil {
			// What can't be read back must fail while there is a record to reject.
			err = decode(text, new(S))
		}
		return value.Text(text), err
	})
	c.describes("Aggregate", a.Name, a.Add != nil && a.Merge != nil && a.Result != nil).keepsState(reflect.TypeFor[S]()).
		aggregate(plan.AggregateSpec{Name: a.Name, Ready: agg.NewCustom(a.Name, one, custom[S, R]{a.Merge, a.Result})})
}

// custom is an Aggregate as an [agg.Custom]. Its decoded states are of type *S.
type custom[S, R any] struct {
	merge  func(a, b S) S
	result func(S) R
}

func (c custom[S, R]) Merge(into any, state string) (_ any, err error) {
	defer catch(&err)
	other := new(S)
	if err := decodeState(state, other); err != nil || into == nil {
		return other, err
	}
	sum := into.(*S)
	*sum = c.merge(*sum, *other)
	return sum, nil
}

func (custom[S, R]) Encode(decoded any) (_ string, err error) {
	defer catch(&err)
	return encode(decoded.(*S))
}

func (c custom[S, R]) Result(state string) (v value.Value, err error) {
	defer catch(&err)
	var decoded S
	if err := decodeState(state, &decoded); err != nil {
		return v, err
	}
	result := c.result(decoded)
	if f, ok := any(result).(float64); ok && (math.IsNaN(f) || math.IsInf(f, 0)) {
		return v, nil
	}
	return valueOf(result)
}

func decodeState[S any](text string, into *S) error {
	if err := decode(text, into); err != nil {
		return fmt.Errorf("%w: %w", process.ErrUnreadableState, err)
	}
	return nil
}
