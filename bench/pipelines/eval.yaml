# As keyed.yaml, for a file, whose records have no keys.
name: ${JOB}
tables:
  results:
    topic: ${JOB}-events
    time: at
    grace: 1m
    group_by: user
    window: {tumbling: 1m}
    aggregate:
      n: count()
      total: sum(amount)
      least: min(amount)
      most: max(amount)
