# Every bid in category 10, with its auction, whichever of the two comes first.
name: q20
streams:
  lots:
    topic: auction
    where: category == 10
    select: {id: id, itemName: itemName, seller: seller, expires: expires}
tables:
  bids:
    topic: bid
    select: {auction: auction, bidder: bidder, price: price, channel: channel, url: url, dateTime: dateTime}
    key: [auction, bidder, dateTime, price]
  auctions: {from: lots, key: id}
  result:
    from: bids
    join: {with: auctions, by: auction, as: lot}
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
