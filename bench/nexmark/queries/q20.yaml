# Every bid in category 10, with its auction, whichever of the two comes first and however long before.
name: q20
streams:
  lots:
    topic: auction
    time: dateTime
    grace: 4s
    where: category == 10
    select: {id: id, itemName: itemName, seller: seller, expires: expires}
    key: id
  bids:
    topic: bid
    time: dateTime
    grace: 4s
    select: {auction: auction, bidder: bidder, price: price, channel: channel, url: url, dateTime: dateTime}
  result:
    from: bids
    join: {with: lots, by: auction, as: lot, within: 3650d}
    select:
      auction: auction
      bidder: bidder
      price: price
      channel: channel
      url: url
      dateTime: dateTime
      itemName: lot.itemName
      seller: lot.seller
      expires: lot.expires
    to: q20-result
