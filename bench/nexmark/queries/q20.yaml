# Every bid in category 10, with its auction, whichever of the two comes first.
name: q20
tables:
  bids:
    topic: bid
    key: [auction, bidder, dateTime, price]
  auctions: {topic: auction, where: category == 10, key: id}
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
