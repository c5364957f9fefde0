name: ${JOB}
tables:
  accounts:
    topic: ${JOB}-rows
    select:
      site: site
      amount: amount
streams:
  joined:
    topic: ${JOB}-events
    time: at
    join: {with: accounts, as: account}
    select:
      amount: amount
      site: account.site
      limit: account.amount
    to: ${JOB}-results
