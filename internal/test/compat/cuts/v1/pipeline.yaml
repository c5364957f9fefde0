name: every
streams:
  events:
    topic: events
    time: t
    grace: 4s
    idle: 30d # Idleness depends on the wall clock, which the oracle can't follow.
  others:
    topic: others
    time: t
    grace: 4s
    idle: 30d
  unique:
    from: events
    dedupe: {by: event, within: 30s}
    to: unique
  recent:
    from: unique
    over: {by: g, last: 20s, aggregate: {n: count(), total: sum(v)}}
    to: recent
  rising:
    from: events
    match:
      by: g
      within: 20s
      steps:
        - {name: low, when: not ok}
        - {name: high, when: v > low.v}
    to: rising
  pairs:
    from: events
    join: {with: others, by: ref, type: left, within: 10s}
    select: {left: event, right: others.event}
    to: pairs
  items:
    from: events
    explode: items
tables:
  minutes:
    from: items
    group_by: ref
    window: {tumbling: 1m}
    aggregate: {n: count(), total: sum(items)}
    emit: final
    to: minutes
  hops:
    from: events
    group_by: g
    window: {hopping: 1m, every: 20s}
    aggregate: {n: count(), ids: count_distinct(id)}
  sliding:
    from: events
    group_by: id
    window: {sliding: 5s}
    aggregate: {most: max(v)}
  sessions:
    from: events
    group_by: ref
    window: {session: 15s}
    aggregate: {n: count(), newest: last(event)}
    emit: final
    to: sessions
  accounts:
    topic: others
    idle: 30d
  everywhere:
    topic: others
    idle: 30d
    global: true
  referrals:
    from: accounts
    join: {with: accounts, by: ref, as: parent}
    to: referrals
  groups:
    from: referrals
    group_by: parent.g
    aggregate: {n: count(), least: min(v)}
