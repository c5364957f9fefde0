streams:
  in: {topic: a, time: t, grace: 4s}
  three:
    from: in
    over:
      by: g
      last_records: 3
      aggregate: {n: count(), total: sum(v), most: max(v), oldest: first(event)}
    to: three
  one: {from: in, over: {by: id, last_records: 1, aggregate: {previous: last(t)}}, to: one}
  both: {from: in, over: {last: 4s, last_records: 5, aggregate: {n: count(), total: sum(id)}}, to: both}
  of_finals: {from: closed, over: {by: g, last_records: 2, aggregate: {before: sum(n)}}, to: of-finals}
tables:
  closed: {from: in, group_by: g, window: {tumbling: 5s}, aggregate: {n: count()}, emit: final}
