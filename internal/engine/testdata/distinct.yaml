x-distinct: &distinct
  n: count()
  refs: count_distinct_exact(ref)
  long: count_distinct_exact(repeat(event, 12))
  least: collect_distinct(v, 3)
  counts: count_by(ref, 4)
streams:
  in: {topic: a, time: t, grace: 5s}
  recent:
    from: in
    over: {by: g, last: 20s, aggregate: {least: "collect_distinct(v, 3)", counts: "count_by(ref, 4)"}}
    to: recent
tables:
  all: {from: in, aggregate: *distinct}
  everywhere: {from: in, group_by: g, aggregate: *distinct, global: true}
  tumbling: {from: in, group_by: g, window: {tumbling: 10s}, aggregate: *distinct, retain: 20s, to: tumbling}
  hopping: {from: in, group_by: g, window: {hopping: 20s, every: 5s}, aggregate: *distinct, emit: final, to: hopping}
  sliding: {from: in, group_by: id, window: {sliding: 6s}, aggregate: *distinct}
  sessions: {from: in, group_by: g, window: {session: 3s}, aggregate: *distinct, retain: 30s}
  never_late: {topic: a, time: t, window: {session: 1s}, aggregate: *distinct}
  ratios:
    from: in
    group_by: g
    window: {tumbling: 20s}
    aggregate: {n: count(), total: sum(v), refs: count_distinct_exact(ref)}
    derive:
      each: round(total / refs, 2)
      label: $key + " at " + window_start
      twice: each * 2
    having: twice > 10
    to: ratios
  best: {from: ratios, group_by: g, aggregate: {most: max(twice)}, derive: {more: most + 1}}
