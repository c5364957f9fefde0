# As each auction closes, the average price of its seller's last ten sales.
# No auction lasts over a minute, so it is one session, which ends when it expires.
name: q6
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
  closing:
    topic: auction
    time: expires
    grace: 64s
    select: {auction: id, seller: seller}
  sold: {from: closed, where: price != null}
  result:
    from: sold
    over:
      by: seller
      last_records: 9
      aggregate: {earlier: count(), total: sum(price)}
    select:
      seller: seller
      auction: auction
      average: floor(((total ?? 0) + price) / (earlier + 1))
    to: q6-result
tables:
  auctions:
    topic: auction
    time: dateTime
    grace: 4s
    select: {id: id, expires: expires}
    key: id
  closed:
    from: [valid, closing]
    group_by: auction
    window: {session: 1m}
    aggregate: {seller: max(seller), price: max(price)}
    emit: final
    retain: 0s
