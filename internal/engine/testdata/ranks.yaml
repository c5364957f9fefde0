tables:
  a: {topic: a, time: t}
  b: {topic: b, global: true}
  totals: {topic: a, time: t, group_by: [g, id], aggregate: {total: sum(v), n: count()}}
  hours: {topic: a, time: t, grace: 4s, group_by: id, window: {tumbling: 20s}, aggregate: {n: count()}}
  sessions: {topic: a, time: t, group_by: id, window: {session: 3s}, aggregate: {n: count()}}
  best: {from: a, rank: {by: g, highest: v, limit: 2}, to: best}
  worst: {from: b, rank: {lowest: v, limit: 3}, select: {place: rank, v: v}, global: true, to: worst}
  of_totals: {from: totals, rank: {by: g, highest: total, limit: 3}, where: rank > 1, to: of-totals}
  of_hours: {from: hours, rank: {highest: n, limit: 2}, to: of-hours}
  of_sessions: {from: sessions, rank: {lowest: n, limit: 1}, to: of-sessions}
  podium: {from: a, rank: {by: ok, highest: id, limit: 2}, key: [ok, rank], to: podium}
  both:
    from: [a, b]
    rank: {by: g, lowest: id, limit: 3}
    group_by: rank
    aggregate: {n: count(), lefts: count_if($from == "a")}
    to: both
