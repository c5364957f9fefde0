-- What each query must give, for DuckDB. Times are epoch milliseconds.
CREATE MACRO bucket(t, size) AS t - t % size;
CREATE MACRO shown(t) AS strftime(epoch_ms(t), '%Y-%m-%dT%H:%M:%S.%gZ');
CREATE MACRO utc_day(t) AS shown(bucket(t, 86400000));

CREATE VIEW winning AS
  SELECT a.id, itemName, seller, category, expires, bidder, price, b.dateTime AS bid_dateTime
  FROM auction a JOIN bid b ON b.auction = a.id AND b.dateTime BETWEEN a.dateTime AND expires
  QUALIFY row_number() OVER (PARTITION BY a.id ORDER BY price DESC, b.dateTime) = 1;

CREATE VIEW q0 AS FROM bid;
CREATE VIEW q1 AS SELECT * REPLACE (price * 0.908 AS price) FROM bid;
CREATE VIEW q2 AS SELECT auction, price FROM bid WHERE auction % 123 = 0;
CREATE VIEW q3 AS
  SELECT name, city, state, a.id FROM auction a JOIN person p ON seller = p.id
  WHERE category = 10 AND state IN ('OR', 'ID', 'CA');
CREATE VIEW q4 AS SELECT category, sum(price) // count(*) AS average FROM winning GROUP BY ALL;
CREATE VIEW q5 AS
  FROM (SELECT auction, count(*) AS num, shown(bucket(dateTime, 2000) + 2000 * hop) AS window_end FROM bid, range(1, 6) hops(hop) GROUP BY ALL)
  QUALIFY num = max(num) OVER (PARTITION BY window_end);
CREATE VIEW q6 AS
  SELECT seller, id AS auction, sum(price) OVER ten // count(*) OVER ten AS average FROM winning
  WINDOW ten AS (PARTITION BY seller ORDER BY expires ROWS 9 PRECEDING);
CREATE VIEW q7 AS
  SELECT auction, price, bidder, dateTime, extra FROM bid QUALIFY price = max(price) OVER (PARTITION BY bucket(dateTime, 10000));
CREATE VIEW q8 AS
  SELECT DISTINCT p.id, name, shown(bucket(p.dateTime, 10000)) AS window_start
  FROM person p JOIN auction a ON seller = p.id AND bucket(p.dateTime, 10000) = bucket(a.dateTime, 10000);
CREATE VIEW q9 AS FROM winning;
CREATE VIEW q10 AS
  SELECT auction, bidder, price, dateTime, extra, shown(bucket(dateTime, 60000)) AS window_start, count(*) AS copies FROM bid GROUP BY ALL;
CREATE VIEW q11 AS
  WITH pauses AS (SELECT *, dateTime - lag(dateTime) OVER (PARTITION BY bidder ORDER BY dateTime) AS pause FROM bid),
    numbered AS (SELECT *, count(*) FILTER (pause > 10000) OVER (PARTITION BY bidder ORDER BY dateTime) AS session FROM pauses)
  SELECT bidder, count(*) AS bids, shown(min(dateTime)) AS window_start, shown(max(dateTime)) AS window_end FROM numbered GROUP BY bidder, session;
-- The test's wall clock is 3 seconds ahead of each event.
CREATE VIEW q12 AS SELECT bidder, count(*) AS bids, shown(bucket(dateTime + 3000, 10000)) AS window_start FROM bid GROUP BY ALL;
CREATE VIEW q13 AS SELECT auction, bidder, price, dateTime, value FROM bid JOIN side ON auction % 10000 = key;
CREATE VIEW q14 AS
  SELECT auction, bidder, price, dateTime, extra, length(extra) - length(replace(extra, 'c', '')) AS cs,
    CASE WHEN h BETWEEN 8 AND 18 THEN 'dayTime' WHEN h IN (7, 19) THEN 'otherTime' ELSE 'nightTime' END AS period
  FROM (SELECT *, hour(epoch_ms(dateTime)) AS h FROM q1) WHERE price > 1000000 AND price < 50000000;
CREATE VIEW q15 AS
  SELECT utc_day(dateTime) AS window_start, count(*) AS bids,
    count(*) FILTER (price < 10000) AS cheap_bids,
    count(*) FILTER (price >= 10000 AND price < 1000000) AS middling_bids,
    count(*) FILTER (price >= 1000000) AS dear_bids,
    count(DISTINCT bidder) AS bidders,
    count(DISTINCT bidder) FILTER (price < 10000) AS cheap_bidders,
    count(DISTINCT bidder) FILTER (price >= 10000 AND price < 1000000) AS middling_bidders,
    count(DISTINCT bidder) FILTER (price >= 1000000) AS dear_bidders,
    count(DISTINCT auction) AS auctions,
    count(DISTINCT auction) FILTER (price < 10000) AS cheap_auctions,
    count(DISTINCT auction) FILTER (price >= 10000 AND price < 1000000) AS middling_auctions,
    count(DISTINCT auction) FILTER (price >= 1000000) AS dear_auctions
  FROM bid GROUP BY ALL;
CREATE VIEW q16 AS
  SELECT channel, utc_day(dateTime) AS window_start, strftime(epoch_ms(max(dateTime)), '%H:%M') AS minute, count(*) AS bids,
    count(*) FILTER (price < 10000) AS cheap_bids,
    count(*) FILTER (price >= 10000 AND price < 1000000) AS middling_bids,
    count(*) FILTER (price >= 1000000) AS dear_bids,
    count(DISTINCT bidder) AS bidders,
    count(DISTINCT bidder) FILTER (price < 10000) AS cheap_bidders,
    count(DISTINCT bidder) FILTER (price >= 10000 AND price < 1000000) AS middling_bidders,
    count(DISTINCT bidder) FILTER (price >= 1000000) AS dear_bidders,
    count(DISTINCT auction) AS auctions,
    count(DISTINCT auction) FILTER (price < 10000) AS cheap_auctions,
    count(DISTINCT auction) FILTER (price >= 10000 AND price < 1000000) AS middling_auctions,
    count(DISTINCT auction) FILTER (price >= 1000000) AS dear_auctions
  FROM bid GROUP BY ALL;
CREATE VIEW q17 AS
  SELECT auction, utc_day(dateTime) AS window_start, count(*) AS bids,
    count(*) FILTER (price < 10000) AS cheap_bids,
    count(*) FILTER (price >= 10000 AND price < 1000000) AS middling_bids,
    count(*) FILTER (price >= 1000000) AS dear_bids,
    min(price) AS lowest, max(price) AS highest, sum(price) AS total, sum(price) // count(*) AS average
  FROM bid GROUP BY ALL;
CREATE VIEW q18 AS FROM bid QUALIFY row_number() OVER (PARTITION BY bidder, auction ORDER BY dateTime DESC) = 1;
-- Of equal bids, that of the bidder with the lowest id ranks first, and then the earliest.
CREATE VIEW q19 AS SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, bidder, dateTime) AS rank FROM bid QUALIFY rank <= 10;
CREATE VIEW q20 AS
  SELECT auction, bidder, price, channel, url, b.dateTime, itemName, seller, expires FROM bid b JOIN auction a ON b.auction = a.id WHERE category = 10;
CREATE VIEW q21 AS
  SELECT auction, bidder, price, channel, coalesce(
    (list_position(['apple', 'google', 'facebook', 'baidu'], lower(channel)) - 1)::text,
    nullif(regexp_extract(url, '(^|&)channel_id=([^&]*)', 2), '')) AS channel_id
  FROM bid WHERE channel_id IS NOT NULL;
CREATE VIEW q22 AS
  SELECT auction, bidder, price, channel, split_part(url, '/', 4) AS dir1, split_part(url, '/', 5) AS dir2, split_part(url, '/', 6) AS dir3 FROM bid;
