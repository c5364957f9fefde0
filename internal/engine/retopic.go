package engine

import "encoding/json"

// MoveTopic returns the engine's part of a checkpoint for a source that goes on in
// another topic, which may have the same name. Its clocks carry over, so what was
// late stays late. Where its nodes began does so only with the same offsets.
func MoveTopic(engine json.RawMessage, from, to string, sameOffsets bool) (json.RawMessage, error) {
	s, err := decodeSaved(engine)
	if err != nil {
		return nil, err
	}
	for _, n := range s.Nodes {
		if n.Clocks != nil && n.Clocks.Topic == from {
			n.Clocks.Topic = to
		}
		if n.Clocks != nil {
			rekey(n.Clocks.Matched, from, to)
			rekey(n.Clocks.Jumps, from, to)
		}
		if !sameOffsets {
			delete(n.From, from)
		}
		rekey(n.From, from, to)
	}
	return s.encode()
}

func rekey[V any](m map[string]V, from, to string) {
	if v, ok := m[from]; ok {
		delete(m, from)
		m[to] = v
	}
}
