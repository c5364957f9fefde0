package window

import "github.com/edge/edge/internal/lang/eventtime"

// Splits returns a window of finer, which is tumbling, that has a bound of one of
// s's windows inside it, if there is one. Clocks in time zones follow no formula, so
// it tries a run of windows, and then one each day for some years.
func (s Spec) Splits(finer Spec) (start, end int64, split bool) {
	const (
		from = 20_454 * eventtime.Day // 2026
		run  = 400
		days = 4 * 366
	)
	t := from
	for i := range int64(run + days) {
		if i >= run {
			t = from + (i-run)*eventtime.Day
		}
		begins, next := s.grid.cell(t)
		for _, bound := range [...]int64{begins, s.End(begins)} {
			if start, end = finer.Slice(bound); start != bound {
				return start, end, true
			}
		}
		t = min(next, from+1000*366*eventtime.Day)
	}
	return 0, 0, false
}
