# The winning bid of each auction: the highest, and of equals the first.
name: q9
streams:
  bid:
    topic: bid
    time: dateTime
    grace: 4s
    select: {auction: auction, bidder: bidder, price: price, dateTime: dateTime}
  valid:
    from: bid
    join: {with: auctions, by: auction, as: lot, as_of: true}
    where: dateTime <= lot.expires
tables:
  auctions:
    topic: auction
    time: dateTime
    grace: 4s
    select: {id: id, itemName: itemName, seller: seller, category: category, expires: expires}
    key: id
  winning:
    from: valid
    group_by: auction
    aggregate:
      bid: max_by($value, price)
  result:
    from: winning
    select:
      id: auction
      itemName: bid.lot.itemName
      seller: bid.lot.seller
      category: bid.lot.category
      expires: bid.lot.expires
      bidder: bid.bidder
      price: bid.price
      bid_dateTime: bid.dateTime
    to: q9-result
