# Who in Oregon, Idaho or California sells in category 10?
name: q3
tables:
  sellers:
    topic: person
    where: state in ["OR", "ID", "CA"]
    key: id
  auctions: {topic: auction, where: category == 10, key: id}
  result:
    from: auctions
    join: {with: sellers, by: seller, as: person}
    select: {name: person.name, city: person.city, state: person.state, id: id}
    to: q3-result
