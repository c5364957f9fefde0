# The highest bids of each 10 seconds.
name: q7
streams:
  bid:
    topic: bid
    time: dateTime
    grace: 4s
    select: {auction: auction, price: price, bidder: bidder, dateTime: dateTime, extra: extra}
  records: {from: highest, key: price}
  result:
    from: bid
    join: {with: records, by: price, within: {before: 0s, after: 9999ms}}
    select:
      auction: auction
      price: price
      bidder: bidder
      dateTime: dateTime
      extra: extra
    to: q7-result
tables:
  highest:
    from: bid
    window: {tumbling: 10s}
    aggregate: {price: max(price)}
    emit: final
    retain: 0s
