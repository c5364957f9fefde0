# The ten highest bids on each auction.
name: q19
tables:
  bids:
    topic: bid
    key: [auction, bidder, dateTime, price]
  result:
    from: bids
    rank: {by: auction, highest: price, limit: 10}
    to: q19-result
