# Every bid, with its entry in a fixed table.
name: q13
streams:
  bid: {topic: bid, time: dateTime, grace: 4s}
  result:
    from: bid
    join: {with: side, by: auction % 10000}
    select:
      auction: auction
      bidder: bidder
      price: price
      dateTime: dateTime
      value: side.value
    to: q13-result
tables:
  side: {topic: side, key: key, global: true}
