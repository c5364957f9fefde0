name: compat
streams:
  events: {topic: events, time: t, time_format: unix_ms, grace: 1s}
  unique: {from: events, dedupe: {by: id, within: 1s}}
tables:
  users: {topic: users}
  teams: {topic: teams}
  totals: {from: unique, group_by: user, aggregate: {total: sum(v)}}
  unwanted: {from: events, aggregate: {n: count()}}
