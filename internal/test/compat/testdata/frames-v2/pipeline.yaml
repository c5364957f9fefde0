name: compat
streams:
  events:
    topic: events
    time: t
    time_format: unix_ms
    grace: 30ms
tables:
  users:
    topic: users
  teams:
    topic: teams
  totals:
    from: events
    group_by: user
    window: {tumbling: 100ms}
    aggregate:
      n: count()
      large: count_if(v > 5)
      total: sum(v)
      least: min(v)
      most: max(v)
      mean: avg(v)
  mixed:
    from: events
    group_by: friend
    aggregate:
      n: count()
      rare: 'last(v > 9 ? v : null)'
