# The average winning price in each category.
name: q4
streams:
  bid:
    topic: bid
    time: dateTime
    grace: 4s
    select: {auction: auction, price: price, dateTime: dateTime}
  valid:
    from: bid
    join: {with: auctions, by: auction, as: lot, as_of: true}
    where: dateTime <= lot.expires
tables:
  auctions:
    topic: auction
    time: dateTime
    grace: 4s
    select: {id: id, expires: expires, category: category}
    key: id
  winning:
    from: valid
    group_by: [auction, lot.category]
    aggregate: {price: max(price)}
  result:
    from: winning
    group_by: category
    aggregate: {mean: avg(price)}
    derive: {average: floor(mean)}
    to: q4-result
