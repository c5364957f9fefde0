name: compat
streams:
  events:
    topic: events
    time: t
    time_format: unix_ms
    grace: 1s
  unique:
    from: events
    dedupe: {by: '"all"', within: 1ms}
  lists:
    from: events
    set:
      items: "[user, friend, 7, 8, 9]"
  items:
    from: lists
    explode: items
tables:
  users:
    topic: users
  teams:
    topic: teams
  passed:
    from: unique
    aggregate:
      n: count()
  sessions:
    from: events
    window: {session: 1ms}
    aggregate:
      n: count()
  sliding:
    from: events
    window: {sliding: 100ms}
    aggregate:
      n: count()
  totals:
    from: items
    group_by: items
    aggregate:
      n: count()
