package differential

func l(key string, time int64, v int) input { return input{"l", key, time, &value{V: v}} }
func r(key string, time int64, v int) input { return input{"r", key, time, &value{V: v}} }
func null(key string, time int64) input     { return input{"l", key, time, nil} }

// differences are deliberate, and docs/tutorial/kafka-streams.md lists them. The grace is 20 throughout.
var differences = []struct {
	name, topology string
	inputs         []input
	streams, edge  string
}{
	{
		"a late record in hopping windows, of which some are open", "hopping",
		[]input{l("a", 150, 1), l("b", 115, 2)},
		"a@130/155 n=1 total=1; a@140/165 n=1 total=1; a@150/175 n=1 total=1; b@110/135 n=1 total=2",
		"a@130/155 n=1 total=1; a@140/165 n=1 total=1; a@150/175 n=1 total=1",
	},
	{
		"a late record whose sliding window is open", "sliding",
		[]input{l("a", 135, 1), l("b", 150, 2), l("a", 128, 4)},
		"a@125/135 n=2 total=5; a@129/139 n=1 total=1; b@140/150 n=1 total=2",
		"a@125/135 n=1 total=1; b@140/150 n=1 total=2",
	},
	{
		"a late record beside an open session", "session",
		[]input{l("a", 135, 1), l("b", 150, 2), l("a", 128, 4)},
		"a@128/135 n=2 total=5; b@150/150 n=1 total=2",
		"a@135/135 n=1 total=1; b@150/150 n=1 total=2",
	},
	{
		"a late record in a join of streams", "stream-stream inner",
		[]input{r("a", 132, 1), l("b", 150, 2), l("a", 128, 4)},
		"a l=4 r=1",
		"",
	},
	{
		"one topic's time makes another's record late", "merged tumbling",
		[]input{r("b", 150, 1), l("a", 100, 2), r("a", 100, 4)},
		"b@150/160 n=1 total=1",
		"a@100/110 n=1 total=2; b@150/160 n=1 total=1",
	},
	{
		"a partner that comes within the grace", "stream-stream left",
		[]input{l("b", 120, 1), l("a", 105, 2), r("a", 106, 4)},
		"a l=2 r=4; a l=2 r=<nil>; b l=1 r=<nil>",
		"a l=2 r=4; b l=1 r=<nil>",
	},
	{
		"a filtered record moves the clock", "filtered tumbling",
		[]input{l("a", 150, 0), l("a", 100, 1)},
		"a@100/110 n=1 total=1",
		"",
	},
	{
		"a record at the last instant of a session", "final session",
		[]input{l("a", 100, 1), l("b", 130, 2), l("a", 110, 4)},
		"a@100/100 n=1 total=1; a@100/110 n=2 total=5; b@130/130 n=1 total=2",
		"a@100/110 n=2 total=5; b@130/130 n=1 total=2",
	},
	{
		"a record at the last instant of a sliding window", "final sliding",
		[]input{l("a", 100, 1), l("b", 120, 2), l("a", 100, 4)},
		"a@90/100 n=1 total=1; a@90/100 n=2 total=5; b@110/120 n=1 total=2",
		"a@90/100 n=2 total=5; b@110/120 n=1 total=2",
	},
	{
		"a null value in a stream", "copy",
		[]input{l("a", 100, 1), null("b", 101)},
		"a v=1; b",
		"a v=1",
	},
	{
		"a null value in a window", "tumbling",
		[]input{l("a", 100, 1), null("a", 101)},
		"a@100/110 n=2 total=1",
		"a@100/110 n=1 total=1",
	},
	{
		"an emptied group", "table groups",
		[]input{{"l", "a", 100, &value{1, "x"}}, {"l", "a", 101, &value{2, "y"}}},
		"x n=0 total=0; y n=1 total=2",
		"y n=1 total=2",
	},
}
