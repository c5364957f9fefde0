name: compat
dropped: [unwanted]
streams:
  events: {topic: events, time: t, time_format: unix_ms, grace: 1s}
  unique: {from: events, dedupe: {by: id, within: 1s}}
tables:
  people: {topic: users, was: users}
  teams: {topic: teams}
  totals: {from: events, revision: 2, group_by: friend, aggregate: {total: sum(v), friends: 'collect_distinct(user, 3)'}}
  windows: {from: unique, backfill: true, window: {tumbling: 100ms}, aggregate: {n: count()}}
  ages: {from: people, group_by: team, aggregate: {oldest: max(age)}}
