# What bench/train profiles: a taxi company, with a little of most things that pipelines do.
name: ${JOB}
streams:
  rides:
    topic: ${JOB}-events
    time: ended
    grace: 30s
  receipts:
    from: rides
    join: {with: drivers, as: driver}
    where: status == "paid" and fare > 20
    select:
      ride: ride
      driver: driver.name
      due: round(fare * (1 - driver.commission), 2)
    to: ${JOB}-results
tables:
  drivers:
    topic: ${JOB}-rows
  shifts:
    from: rides
    group_by: $key
    window: {tumbling: 15m}
    aggregate:
      rides: count()
      earned: sum(fare)
      longest: max(metres)
  outings:
    from: rides
    where: status == "cancelled"
    group_by: rider
    window: {session: 5m}
    aggregate:
      tries: count()
      zone: last(pickup.zone)
  demand:
    topic: ${JOB}-events
    time: requested
    grace: 1h
    group_by: pickup.zone
    window: {hopping: 20m, every: 5m}
    aggregate:
      rides: count()
      metres: sum(metres)
      cheapest: min(fare)
      mean: avg(fare)
