streams:
  a: {topic: a, time: t, grace: 3s, max_jump: 4s}
  b: {topic: b, time: t, grace: 3s}
  both: {topic_pattern: '[a-b]', time: t, grace: 3s, dedupe: {by: [$topic, event], within: 5s}, set: {side: $topic}, to: both}
  items: {topic: b, records: 'type(items) == "list" ? map(items, {{n: #, t: t + # * 700}}) : items', time: t, grace: 2s, to: items}
tables:
  by_topic: {from: both, group_by: {topic: $topic}, window: {tumbling: 10s, offset: 3s}, aggregate: {n: count()}, emit: final, to: by-topic}
  shifted: {from: a, group_by: g, window: {hopping: 6s, every: 4s, offset: -1s}, aggregate: {n: count()}, having: n > 1, emit: final, to: shifted}
  item_sums: {from: items, window: {tumbling: 5s}, aggregate: {total: sum(n), all: "collect(n, 9)"}}
  odd: {from: b, group_by: id, aggregate: {n: count(), total: sum(v)}, having: n % 2 == 1, to: odd}
  odd_total: {from: odd, aggregate: {n: sum(n)}, having: n > 2}
  long_visits: {from: b, group_by: id, window: {session: 4s}, aggregate: {n: count()}, having: n >= 2, retain: 30s, to: long-visits}
  with_odd: {topic: a, join: {with: odd, type: left}}
  # Every source partition writes these keys.
  by_group: {from: b, where: ok, key: g, to: by-group}
  by_ref: {from: a, key: ref, global: true}
