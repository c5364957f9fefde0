# How many bids each person made in each 10 seconds of processing time.
name: q12
streams:
  bid: {topic: bid, time: now(), grace: 4s}
tables:
  result:
    from: bid
    group_by: bidder
    window: {tumbling: 10s}
    aggregate: {bids: count()}
    to: q12-result
