package op

import (
	"fmt"

	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/wire"
)

// AppendState writes aggregates as a text of their JSON, and the rest of their state.
func AppendState(dst []byte, set *agg.Set, st agg.State, scratch *[]byte) []byte {
	*scratch = CloseObject(set.AppendFields(append((*scratch)[:0], '{'), st))
	return set.AppendState(wire.AppendText(dst, *scratch), st)
}

// LoadState reads what appendState wrote. The state aliases the input.
func LoadState(in *wire.Reader, set *agg.Set, st agg.State) error {
	json, rest := in.Text(), in.Rest()
	if err := in.Err(); err != nil {
		return err
	}
	return DamagedIf(set.Load(st, json, rest))
}

// DamagedIf marks an error as one in stored or sent bytes.
func DamagedIf(err error) error {
	if err != nil {
		return fmt.Errorf("%w: %w", wire.ErrDamaged, err)
	}
	return nil
}

// CloseObject ends JSON that may have a comma too many.
func CloseObject(json []byte) []byte {
	if json[len(json)-1] == ',' {
		json = json[:len(json)-1]
	}
	return append(json, '}')
}
