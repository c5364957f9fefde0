# Each person's last bid on each auction.
name: q18
streams:
  bid: {topic: bid, time: dateTime, grace: 4s}
tables:
  result:
    from: bid
    group_by: [bidder, auction]
    aggregate:
      price: last(price)
      channel: last(channel)
      url: last(url)
      dateTime: last(dateTime)
      extra: last(extra)
    to: q18-result
