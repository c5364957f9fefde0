streams:
  in:
    topic: a
    time: t
    grace: 5s
    to: {topic: copies, headers: {twice: v * 2, key: $key, at: $time, items: items}}
  selected: {from: in, select: {w: g}, key: w, to: {topic: selected, headers: {w: w, key: $key}}}
  joined:
    from: in
    join: {with: latest, by: ref, as_of: true, type: left}
    to: {topic: joined, headers: {theirs: latest.g, from: $from}}
  held: {from: in, over: {by: g, last_records: 2, aggregate: {n: count()}}, to: {topic: held, headers: {n: n, event: event}}}
tables:
  latest: {topic: b, time: t, to: {topic: latest, headers: {g: g, key: $key}}}
  best: {from: latest, rank: {highest: id, limit: 2}, to: {topic: best, headers: {rank: rank}}}
  updates:
    from: in
    group_by: g
    window: {session: 3s}
    aggregate: {n: count()}
    derive: {more: n + 1}
    to: {topic: updates, headers: {more: more, g: g, until: window_end}}
  final:
    from: in
    group_by: g
    window: {tumbling: 10s}
    aggregate: {total: sum(v)}
    emit: final
    to: {topic: final, headers: {total: total, since: window_start}}
