# Every bid, with its price in euros.
name: q1
streams:
  bid: {topic: bid, time: dateTime, grace: 4s}
  result:
    from: bid
    set: {price: price * 0.908}
    to: q1-result
