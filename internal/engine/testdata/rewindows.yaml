x-sums: &sums {n: sum(n), total: sum(total), most: max(most), parts: count()}
streams:
  in: {topic: a, time: t, grace: 4s}
  closed: {from: days}
tables:
  hours: {from: in, group_by: [g, id], window: {tumbling: 5s}, aggregate: {n: count(), total: sum(v), most: max(v)}, retain: 3s}
  days: {from: hours, group_by: g, window: {tumbling: 20s}, aggregate: *sums, emit: final, retain: 10s, to: days}
  months: {from: days, window: {tumbling: 1m}, aggregate: *sums, to: months}
  weeks: {from: hours, group_by: id, window: {hopping: 30s, every: 10s}, aggregate: *sums, emit: final, to: weeks}
  busy: {from: hours, where: n > 1}
  busy_days: {from: busy, group_by: n, window: {tumbling: 15s}, aggregate: {parts: count(), least: min(total)}, retain: 30s, to: busy-days}
  sent: {from: closed, grace: 0s, window: {tumbling: 1m}, aggregate: {n: sum(n)}, emit: final, to: sent}
