# Every bid whose channel has an id: a known one, or that in its URL.
name: q21
streams:
  bid: {topic: bid, time: dateTime, grace: 4s}
  result:
    from: bid
    set:
      known: 'get({"apple": "0", "google": "1", "facebook": "2", "baidu": "3"}, lower(channel))'
      channel_id: known ?? regexFind(url, "(?:^|&)channel_id=([^&]*)")
    where: channel_id != null
    select:
      auction: auction
      bidder: bidder
      price: price
      channel: channel
      channel_id: channel_id
    to: q21-result
