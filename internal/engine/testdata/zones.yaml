x-sums: &sums {n: count(), total: sum(v), refs: count_distinct_exact(ref)}
streams:
  # A second stands for half an hour, around the day on which Europe's clocks go back.
  days:
    topic: a
    time: 1698364800000 + (t - 1704067200000) * 1800
    grace: 3h
    set:
      zone: 'get({"a": "Europe/London", "b": "Asia/Kolkata", "c": "Atlantic/Azores"}, g ?? "none") ?? (ok == true ? "Mars/Olympus" : null)'
  in: {topic: b, time: t, grace: 6s}
  closed: {from: final}
tables:
  updates: {from: days, group_by: id, window: {tumbling: 1d, time_zone_from: zone}, aggregate: *sums, retain: 12h, to: updates}
  final: {from: days, group_by: ref, window: {tumbling: 1d, time_zone_from: zone}, aggregate: *sums, emit: final, to: final}
  per_week: {from: closed, window: {tumbling: 2d}, aggregate: {n: sum(n)}, emit: final, to: per-week}
  busy: {from: updates, where: n > 1, to: busy}
  local: {from: days, window: {session: 5h, split: 1d, time_zone: Europe/London}, aggregate: *sums, emit: final, to: local}
  split: {from: in, group_by: g, window: {session: 8s, split: 10s}, aggregate: *sums, retain: 15s, to: split}
  never_late: {topic: b, time: t, window: {session: 5s, split: 3s, offset: 1s}, aggregate: *sums}
