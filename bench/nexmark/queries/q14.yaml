# Dear bids in euros, with their time of day and the number of c's in their text.
name: q14
streams:
  bid: {topic: bid, time: dateTime, grace: 4s}
  result:
    from: bid
    set:
      price: price * 0.908
      h: hour($time)
    where: price > 1000000 and price < 50000000
    select:
      auction: auction
      bidder: bidder
      price: price
      dateTime: dateTime
      extra: extra
      period: 'h >= 8 and h <= 18 ? "dayTime" : h <= 6 or h >= 20 ? "nightTime" : "otherTime"'
      cs: len(split(extra, "c")) - 1
    to: q14-result
