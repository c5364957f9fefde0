# Each day's bids, bidders and auctions, in all and in three price bands.
name: q15
streams:
  bid: {topic: bid, time: dateTime, grace: 4s}
tables:
  result:
    from: bid
    window: {tumbling: 1d}
    aggregate:
      bids: count()
      cheap_bids: count_if(price < 10000)
      middling_bids: count_if(price >= 10000 and price < 1000000)
      dear_bids: count_if(price >= 1000000)
      bidders: count_distinct_exact(bidder)
      cheap_bidders: 'count_distinct_exact(price < 10000 ? bidder : null)'
      middling_bidders: 'count_distinct_exact(price >= 10000 and price < 1000000 ? bidder : null)'
      dear_bidders: 'count_distinct_exact(price >= 1000000 ? bidder : null)'
      auctions: count_distinct_exact(auction)
      cheap_auctions: 'count_distinct_exact(price < 10000 ? auction : null)'
      middling_auctions: 'count_distinct_exact(price >= 10000 and price < 1000000 ? auction : null)'
      dear_auctions: 'count_distinct_exact(price >= 1000000 ? auction : null)'
    to: q15-result
