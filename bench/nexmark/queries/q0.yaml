# Every bid, unchanged.
name: q0
streams:
  bid: {topic: bid, time: dateTime, grace: 4s}
  result:
    from: bid
    to: q0-result
