# Every bid, with the three directories of its URL.
name: q22
streams:
  bid: {topic: bid, time: dateTime, grace: 4s}
  result:
    from: bid
    set:
      parts: split(url, "/")
    select:
      auction: auction
      bidder: bidder
      price: price
      channel: channel
      dir1: parts[3]
      dir2: parts[4]
      dir3: parts[5]
    to: q22-result
