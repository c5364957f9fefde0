# People who opened an auction in the same 10 seconds in which they joined.
name: q8
streams:
  person: {topic: person, time: dateTime, grace: 4s}
  auction: {topic: auction, time: dateTime, grace: 4s}
tables:
  result:
    from: [person, auction]
    group_by:
      id: seller ?? id
    window: {tumbling: 10s}
    aggregate:
      name: max(name)
      auctions: count(seller)
    having: name != null and auctions > 0
    emit: final
    to: q8-result
