name: compat
streams:
  events:
    topic: events
    time: t
    time_format: unix_ms
    grace: 30ms
  priced:
    from: events
    join: {with: latest, by: friend, as_of: true}
  recent:
    from: events
    over: {by: user, last_records: 3, aggregate: {before: sum(v)}}
  widened:
    from: events
    join: {with: wide, by: user}
tables:
  wide:
    topic: users
    select:
      age: age
      padding: repeat("x", 1500)
  kept:
    from: widened
    key: [id, friend, v]
  teams:
    topic: teams
  latest:
    from: events
    key: user
  outcomes:
    from: [priced, recent]
    group_by: {from: $from, user: user}
    aggregate:
      n: count()
      prices: sum(latest.v)
      before: sum(before)
  tenths:
    from: events
    group_by: user
    window: {tumbling: 100ms}
    aggregate:
      n: count()
      ids: count_distinct_exact(id)
      least: collect_distinct(v, 3)
      friends: count_by(friend, 3)
    derive:
      each: n / ids
  seconds:
    from: tenths
    window: {tumbling: 1s}
    aggregate:
      n: sum(n)
      opening: first(n)
      busiest: max_by(user, n)
      best: top(n, 3)
      sizes: count_distinct(n)
      median: percentile(n, 50)
  totals:
    from: events
    group_by: [user, friend]
    aggregate:
      total: sum(v)
      values: count_distinct_exact(v)
  best:
    from: totals
    rank: {by: user, highest: total, limit: 2}
  visits:
    from: events
    group_by: user
    window: {session: 40ms, split: 200ms}
    aggregate:
      friends: count_distinct_exact(friend)
  days:
    from: events
    set:
      zone: 'user < 3 ? "Asia/Tokyo" : "Europe/Berlin"'
    group_by: user
    window: {tumbling: 1d, time_zone_from: zone}
    aggregate:
      n: count()
