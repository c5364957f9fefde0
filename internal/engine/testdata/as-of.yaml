streams:
  in: {topic: a, time: t, grace: 6s}
  quotes: {topic: b, time: t, grace: 9s, where: ok}
  priced: {from: in, join: {with: prices, by: ref, as_of: true}, to: priced}
  own_key: {from: in, join: {with: everywhere, as_of: true, type: left}, to: own-key}
  quoted: {from: in, join: {with: last_quote, by: id, as_of: true, as: q}, select: {t: t, q: q.v}, to: quoted}
tables:
  prices: {topic: b, time: t, grace: 12s, where: g != "c"}
  everywhere: {topic: b, global: true}
  last_quote: {from: quotes}
  billed:
    from: in
    join: {with: prices, as_of: true}
    window: {tumbling: 10s}
    aggregate: {n: count(), total: sum(prices.id)}
    emit: final
    to: billed
