# The bids on a few auctions.
name: q2
streams:
  bid: {topic: bid, time: dateTime, grace: 4s}
  result:
    from: bid
    where: auction % 123 == 0
    select:
      auction: auction
      price: price
    to: q2-result
