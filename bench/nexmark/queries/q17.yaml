# Each auction's bids and prices for each day.
name: q17
streams:
  bid: {topic: bid, time: dateTime, grace: 4s}
tables:
  result:
    from: bid
    group_by: auction
    window: {tumbling: 1d}
    aggregate:
      bids: count()
      cheap_bids: count_if(price < 10000)
      middling_bids: count_if(price >= 10000 and price < 1000000)
      dear_bids: count_if(price >= 1000000)
      lowest: min(price)
      highest: max(price)
      total: sum(price)
    derive: {average: floor(total / bids)}
    to: q17-result
