# Most of the state is closed windows, which records no longer touch.
name: ${JOB}
tables:
  results:
    topic: ${JOB}-events
    time: at
    grace: 1m
    group_by: $key
    window: {tumbling: 1m}
    aggregate:
      n: count()
      total: sum(amount)
      least: min(amount)
      most: max(amount)
      url: last(url)
      agent: last(agent)
