name: ${NAME}
partitions: 5
streams:
  events:
    topic: ${NAME}-events
    time: t
    grace: 3s
    idle: 30d # Idleness depends on the wall clock, which the oracle can't follow.
  # Each event with its account as it was then.
  owned:
    from: events
    join: {with: versions, by: ref, as_of: true}
    select: {event: event, g: versions.g}
    to: ${NAME}-owned
  trend:
    from: closed
    over: {by: ref, last_records: 3, aggregate: {before: sum(n)}}
    to: ${NAME}-trend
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
  # The minutes expire, and stay counted.
  hours:
    from: minutes
    window: {tumbling: 1h}
    aggregate: {n: sum(n), most: max(n)}
  visits:
    from: events
    group_by: g
    window: {session: 2s, split: 5m}
    aggregate:
      n: count()
      refs: count_distinct_exact(ref)
      outcomes: count_by(ok, 2)
    derive: {repeats: n - refs}
    retain: 20m
  local_hours:
    from: events
    group_by: g
    window:
      tumbling: 1h
      time_zone_from: 'g == "a" ? "Asia/Kolkata" : "Europe/Berlin"'
    aggregate:
      refs: count_distinct_exact(ref)
    emit: final
    to: ${NAME}-local-hours
  favourites:
    from: accounts
    group_by: g
    aggregate:
      refs: count_distinct(ref)
      least: collect_distinct(ref, 3)
      newest: max_by(event, id)
  versions:
    topic: ${NAME}-accounts
    time: t
    grace: 15s
    idle: 30d
  leaders:
    from: accounts
    rank: {by: g, highest: id, limit: 3}
    to: ${NAME}-leaders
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
