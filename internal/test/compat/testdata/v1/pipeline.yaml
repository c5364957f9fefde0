name: compat
streams:
  events:
    topic: events
    time: t
    time_format: unix_ms
    grace: 30ms
  unique:
    from: events
    dedupe: {by: id, within: 20ms}
  keyed:
    from: events
    key: user
  known:
    from: events
    join: {with: users, by: user, as: who}
  pairs:
    from: events
    join: {with: keyed, by: friend, as: other, type: outer, within: 10ms}
  recent:
    from: events
    over:
      by: user
      last: 40ms
      aggregate:
        before: sum(v)
  rises:
    from: events
    match:
      by: user
      within: 60ms
      steps:
        - {name: low, when: v < 3, times: 2}
        - {name: high, when: v > 7}
  closed:
    from: sessions
tables:
  users:
    topic: users
  teams:
    topic: teams
  members:
    from: users
    join: {with: teams, by: team, as: of, type: left}
  namesakes:
    from: users
    join: {with: teams, type: outer}
  by_team:
    from: users
    key: team
  sizes:
    from: members
    group_by: of.name
    aggregate:
      n: count()
      oldest: max(age)
      spread: stddev(age)
      ages: collect(age, 3)
  everything:
    from: unique
    group_by: user
    window: {hopping: 100ms, every: 50ms}
    retain: 150ms
    aggregate:
      n: count()
      total: sum(v)
      mean: avg(v)
      spread: stddev(v)
      least: min(v)
      entry: first(id)
      biggest: max_by(id, v)
      friends: count_distinct(friend)
      median: percentile(v, 50)
      best: top(v, 2)
      ids: collect(id, 2)
  sliding:
    from: known
    group_by: who.team
    window: {sliding: 15ms}
    aggregate:
      n: count()
  sessions:
    from: events
    group_by: user
    window: {session: 12ms}
    emit: final
    aggregate:
      n: count()
  outcomes:
    from: [pairs, recent, rises, closed]
    group_by:
      node: $from
    aggregate:
      n: count()
      before: sum(before)
      matched: count(other)
