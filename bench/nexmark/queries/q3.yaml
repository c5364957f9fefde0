# Who in Oregon, Idaho or California sells in category 10?
name: q3
streams:
  locals:
    topic: person
    where: state in ["OR", "ID", "CA"]
    select: {id: id, name: name, city: city, state: state}
  offers: {topic: auction, where: category == 10, select: {id: id, seller: seller}}
tables:
  sellers: {from: locals, key: id}
  auctions: {from: offers, key: id}
  result:
    from: auctions
    join: {with: sellers, by: seller, as: person}
    select: {name: person.name, city: person.city, state: person.state, id: id}
    to: q3-result
