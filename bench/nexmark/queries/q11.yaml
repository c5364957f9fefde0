# How many bids each person made in each session.
name: q11
streams:
  bid: {topic: bid, time: dateTime, grace: 4s}
tables:
  result:
    from: bid
    group_by: bidder
    window: {session: 10s}
    aggregate: {bids: count()}
    emit: final
    to: q11-result
