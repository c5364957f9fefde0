package state

// Filter picks the rows that meet all its conditions. The zero Filter picks every row.
type Filter struct {
	// From and To pick From <= ID < To. Set both or neither: [First]
	// and [End] leave one side open.
	From, To ID
	// FromKey and ToKey, where set, pick FromKey <= Key <= ToKey.
	FromKey, ToKey *string
	// Prefix picks the keys that start with these bytes.
	Prefix string
}
