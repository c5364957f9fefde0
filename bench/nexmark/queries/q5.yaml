# The auctions with the most bids in the last 10 seconds, every 2 seconds. All that tie count.
name: q5
streams:
  bid: {topic: bid, time: dateTime, grace: 4s}
  counted: {from: counts}
  records: {from: most, key: window_end}
  result:
    from: counted
    join: {with: records, by: window_end, as: record, within: 0s}
    where: num == record.num
    select: {auction: auction, num: num, window_end: window_end}
    to: q5-result
tables:
  counts:
    from: bid
    group_by: auction
    window: {hopping: 10s, every: 2s}
    aggregate: {num: count()}
    emit: final
    retain: 0s
  most:
    from: counted
    window: {tumbling: 2s}
    aggregate: {num: max(num)}
    emit: final
    retain: 0s
