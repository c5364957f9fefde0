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
    index: [team, age]
  teams:
    topic: teams
    index: [name]
  totals:
    from: events
    group_by: user
    window: {tumbling: 100ms}
    aggregate:
      total: sum(v)
    index: [total]
