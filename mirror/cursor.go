package mirror

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const cursorVersion = 1

// cursor is what a target stores for its mirrors, as JSON.
type cursor struct {
	Version int `json:"version"`
	// Writer is the mirror that stored it.
	Writer   string `json:"writer"`
	Pipeline string `json:"pipeline"`
	Store    string `json:"store"`
	Stream   bool   `json:"stream,omitempty"`
	Windowed bool   `json:"windowed,omitempty"`
	// Fields are all that the store has ever had.
	Fields []string `json:"fields"`
	// Position is the watch's. It is empty while a store's copy isn't whole.
	Position string `json:"position"`
	Number   int64  `json:"number"`
	Since    int64  `json:"since"`
}

// parseCursor also checks that the target is that of source.
func parseCursor(text string, source Source) (cursor, error) {
	c := cursor{Version: cursorVersion, Store: source.Name, Stream: source.Stream, Windowed: source.Windowed}
	if text == "" {
		return c, nil
	}
	c = cursor{}
	switch err := json.Unmarshal([]byte(text), &c); {
	case err != nil || c.Version < 1:
		return c, Refusal{errors.New("the target's cursor is damaged: delete it, and the mirror copies everything again")}
	case c.Version > cursorVersion:
		return c, Refusal{errors.New("a newer version of edge wrote the target's cursor: upgrade this one")}
	}
	return c, c.check(source)
}

func (c cursor) check(source Source) error {
	switch {
	case c.Store != source.Name:
		return Refusal{fmt.Errorf("the target holds a copy of %.100q: give %s a place of its own, or delete that copy", c.Store, source.Name)}
	case c.Stream != source.Stream:
		return Refusal{fmt.Errorf("%s has changed between a stream and a table: give it a new place, or delete the old copy", source.Name)}
	case c.Windowed != source.Windowed:
		return Refusal{fmt.Errorf("%s has gained or lost its window, so its rows have other keys: give it a new place, or delete the old copy", source.Name)}
	}
	return nil
}

func (c cursor) String() string {
	text, _ := json.Marshal(c) // Nothing in it can fail.
	return string(text)
}

// adopt adds the source's fields to the cursor's, and tells the source of the others.
func (c *cursor) adopt(source *Source) {
	fields := source.Fields
	if fields == nil {
		fields = []string{"value"}
	}
	source.Former = slices.DeleteFunc(slices.Clone(c.Fields), func(name string) bool { return slices.Contains(fields, name) })
	c.Fields = slices.Concat(fields, source.Former)
}
