x-every: &every
  opening: first(event)
  closing: last(items)
  cheapest: min_by(event, v)
  dearest: max_by(items, v)
  best: top(v, 3)
  refs: count_distinct(ref)
  events: count_distinct_exact(event)
  p: percentile(v, 75)
  least: collect_distinct(ref, 2)
  counts: count_by(ok, 2)
tables:
  a: {topic: a, time: t}
  b: {topic: b, time: t}
  grouped: {from: a, group_by: g, aggregate: *every, to: grouped}
  merged: {from: [a, b], aggregate: *every, global: true}
  short: {topic: a, time: t, grace: 5s, group_by: id, window: {tumbling: 5s}, aggregate: {n: count()}, retain: 10s}
  long:
    from: short
    window: {tumbling: 30s}
    aggregate:
      opening: first(id)
      closing: last(n)
      busiest: max_by(id, n)
      ids: count_distinct(id)
      sizes: count_by(n, 3)
      p: percentile(n, 50)
