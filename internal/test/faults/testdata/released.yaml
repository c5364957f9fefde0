name: ${NAME}
partitions: 5
streams:
  events:
    topic: ${NAME}-events
    time: t
    grace: 3s
    idle: 30d # Idleness depends on the wall clock, which the oracle can't follow.
  closed:
    from: minutes
tables:
  minutes:
    from: events
    group_by: ref
    window: {tumbling: 1m}
    aggregate:
      n: count()
      total: sum(v)
      newest: last(event)
    emit: final
    retain: 20m
    to: ${NAME}-minutes
  # A second shuffle, of what the first one closes.
  quarters:
    from: closed
    grace: 0s
    window: {tumbling: 15m}
    aggregate:
      n: sum(n)
      total: sum(total)
    emit: final
    to: ${NAME}-quarters
  accounts:
    topic: ${NAME}-accounts
  referrals:
    from: accounts
    join: {with: accounts, by: ref, as: parent}
    to: ${NAME}-referrals
  groups:
    from: referrals
    group_by: parent.g
    aggregate:
      n: count()
  # What the queries watch.
  counts:
    topic: ${NAME}-ticks
    group_by: k
    aggregate:
      n: count()
