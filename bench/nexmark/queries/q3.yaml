# Who in Oregon, Idaho or California sells in category 10, however long after they joined?
name: q3
streams:
  locals:
    topic: person
    time: dateTime
    grace: 4s
    where: state in ["OR", "ID", "CA"]
    select: {id: id, name: name, city: city, state: state}
    key: id
  offers:
    topic: auction
    time: dateTime
    grace: 4s
    where: category == 10
    select: {id: id, seller: seller}
  result:
    from: offers
    join: {with: locals, by: seller, as: person, within: 3650d}
    select: {name: person.name, city: person.city, state: person.state, id: id}
    to: q3-result
