package partition

import (
	"context"

	"github.com/edge/edge/internal/kafka/fetch"
)

// A drain keeps an owner from leaving frames in its inbox that the next can't read.
// That is the case when an older release joins a group that had none.
type drain struct {
	packed bool   // the inbox may have such frames
	end    *int64 // of the inbox, when the term was told to end
}

// goesOn reports whether the term has anything left to do before its last commit.
func (o *owner) goesOn(ctx context.Context) bool {
	if !o.term.resigned.Load() {
		return true
	}
	if !o.drain.packed || o.cfg.Terms().Has(FeaturePacking) || o.cut.Resting() {
		return false
	}
	if o.drain.end == nil {
		ends, err := fetch.ListOffsets(ctx, o.cluster, fetch.HighWatermark, o.inbox)
		if err != nil {
			o.log.Warn("cannot tell whether the inbox has frames that only this release reads", "error", err)
			return false
		}
		o.drain.end = &ends[0]
	}
	return o.inbox.Next < *o.drain.end
}
