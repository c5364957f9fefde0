package aggregate

import (
	"fmt"
	"strings"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/window"
)

// zones is `time_zone_from`. A time no longer tells a partial's window, so each
// carries its slice. Zones whose windows start together share a row, to the later end.
type zones struct {
	window window.Spec
	from   *expr.Expr
	name   expr.Func
	known  map[string]*zone
}

type zone struct {
	windows window.Spec
	slice   slice // of its last record
}

// maxZones is more than there are. A file system may know one by many spellings.
const maxZones = 2000

func newZones(n *op.Node) *zones {
	from := n.Group.ZoneFrom
	if from == nil {
		return nil
	}
	return &zones{window: n.Group.Window, from: from, name: from.Compile(n.Slot), known: map[string]*zone{}}
}

func (zs *zones) sliceOf(r *op.Record) (slice, error) {
	name, err := zs.name(&r.Record)
	if err != nil {
		return slice{}, err
	} else if name.Kind() != value.KindText || name.Text() == "" {
		return slice{}, fmt.Errorf(`%s gives %s, which names no time zone; for a default, add ?? "UTC"`, zs.from, name.Describe())
	}
	z := zs.known[name.Text()]
	if z == nil {
		own := strings.Clone(name.Text())
		location, err := eventtime.Zone(own)
		if err != nil {
			return slice{}, err
		}
		if len(zs.known) == maxZones {
			clear(zs.known)
		}
		z = &zone{windows: zs.window.In(location)}
		zs.known[own] = z
	}
	if r.Time < z.slice.start || r.Time >= z.slice.end {
		start, end := z.windows.Slice(r.Time)
		z.slice = slice{start, end, end}
	}
	return z.slice, nil
}
