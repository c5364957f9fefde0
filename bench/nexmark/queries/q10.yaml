# Every bid, in one Parquet file for each minute. Beside the pipeline, run:
#   edge mirror result --to s3://BUCKET/bids
name: q10
streams:
  bid:
    topic: bid
    time: dateTime
    grace: 4s
tables:
  result:
    from: bid
    group_by: [auction, bidder, price, dateTime, extra]
    window: {tumbling: 1m}
    aggregate: {copies: count()}
    retain: 7d
    emit: final
    to: q10-result
