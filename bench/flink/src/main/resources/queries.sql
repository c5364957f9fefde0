-- The twins of bench/pipelines/keyed.yaml and of bench/nexmark/queries. A section runs up to the next
-- empty line, and its last statement is the result. "by" names the key of a result whose rows change.
-- No auction lasts a minute, so joins with bids are bounded in time, and Flink can forget old ones.

-- keyed
SELECT `key`, window_start, window_end, COUNT(*) AS n, SUM(amount) AS total, MIN(amount) AS `least`, MAX(amount) AS most
FROM TUMBLE(TABLE events, DESCRIPTOR(event_time), INTERVAL '1' MINUTE) GROUP BY `key`, window_start, window_end;

-- q0
SELECT auction, bidder, price, channel, url, `dateTime`, extra FROM bid;

-- q1
SELECT auction, bidder, price * 0.908 AS price, channel, url, `dateTime`, extra FROM bid;

-- q2
SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0;

-- q3
SELECT name, city, `state`, a.id FROM auction a JOIN person p ON seller = p.id
WHERE category = 10 AND `state` IN ('OR', 'ID', 'CA');

-- q4, by category
CREATE TEMPORARY VIEW winning AS
  SELECT category, MAX(price) AS price FROM auction a JOIN bid b ON a.id = b.auction
  WHERE b.event_time BETWEEN a.event_time AND a.event_time + INTERVAL '1' MINUTE AND b.`dateTime` <= expires
  GROUP BY id, category;
SELECT category, SUM(price) / COUNT(*) AS average FROM winning GROUP BY category;

-- q5
CREATE TEMPORARY VIEW counts AS
  SELECT auction, COUNT(*) AS num, window_time AS closed
  FROM HOP(TABLE bid, DESCRIPTOR(event_time), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
  GROUP BY auction, window_start, window_end, window_time;
CREATE TEMPORARY VIEW steps AS SELECT * FROM TUMBLE(TABLE counts, DESCRIPTOR(closed), INTERVAL '2' SECOND);
SELECT auction, s.num, s.window_end
FROM steps s JOIN (SELECT MAX(num) AS num, window_start, window_end FROM steps GROUP BY window_start, window_end) m
  ON s.num = m.num AND s.window_start = m.window_start AND s.window_end = m.window_end;

-- q6
CREATE TEMPORARY VIEW offers AS
  SELECT id, seller, price, c.event_time FROM closing c JOIN bid b ON c.id = b.auction
  WHERE b.event_time BETWEEN c.event_time - INTERVAL '1' MINUTE AND c.event_time AND b.`dateTime` >= c.`dateTime`;
CREATE TEMPORARY VIEW sold AS
  SELECT id, seller, MAX(price) AS price, window_time AS closed
  FROM TUMBLE(TABLE offers, DESCRIPTOR(event_time), INTERVAL '0.001' SECOND)
  GROUP BY id, seller, window_start, window_end, window_time;
SELECT seller, id AS auction, SUM(price) OVER ten / COUNT(*) OVER ten AS average FROM sold
WINDOW ten AS (PARTITION BY seller ORDER BY closed ROWS BETWEEN 9 PRECEDING AND CURRENT ROW);

-- q7
CREATE TEMPORARY VIEW spells AS SELECT * FROM TUMBLE(TABLE bid, DESCRIPTOR(event_time), INTERVAL '10' SECOND);
SELECT auction, s.price, bidder, `dateTime`, extra
FROM spells s JOIN (SELECT MAX(price) AS price, window_start, window_end FROM spells GROUP BY window_start, window_end) m
  ON s.price = m.price AND s.window_start = m.window_start AND s.window_end = m.window_end;

-- q8
CREATE TEMPORARY VIEW joined AS
  SELECT id, name, window_start, window_end FROM TUMBLE(TABLE person, DESCRIPTOR(event_time), INTERVAL '10' SECOND);
CREATE TEMPORARY VIEW selling AS
  SELECT seller, COUNT(*) AS auctions, window_start, window_end
  FROM TUMBLE(TABLE auction, DESCRIPTOR(event_time), INTERVAL '10' SECOND) GROUP BY seller, window_start, window_end;
SELECT id, name, auctions, j.window_start, j.window_end
FROM joined j JOIN selling s ON id = seller AND j.window_start = s.window_start AND j.window_end = s.window_end;

-- q9, by id
CREATE TEMPORARY VIEW offers AS
  SELECT id, itemName, seller, category, expires, bidder, price, b.`dateTime` AS bid_dateTime FROM auction a JOIN bid b ON a.id = b.auction
  WHERE b.event_time BETWEEN a.event_time AND a.event_time + INTERVAL '1' MINUTE AND b.`dateTime` <= expires;
SELECT id, itemName, seller, category, expires, bidder, price, bid_dateTime
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY price DESC, bid_dateTime) AS place FROM offers) WHERE place = 1;

-- q10
SELECT auction, bidder, price, `dateTime`, extra, window_start, window_end, COUNT(*) AS copies
FROM TUMBLE(TABLE bid, DESCRIPTOR(event_time), INTERVAL '1' MINUTE)
GROUP BY auction, bidder, price, `dateTime`, extra, window_start, window_end;

-- q11
SELECT bidder, window_start, window_end - INTERVAL '10' SECOND AS window_end, COUNT(*) AS bids
FROM SESSION(TABLE bid PARTITION BY bidder, DESCRIPTOR(event_time), INTERVAL '10' SECOND) GROUP BY bidder, window_start, window_end;

-- q12, by bidder, window_start
SELECT bidder, TO_TIMESTAMP_LTZ(spell * 10, 0) AS window_start, TO_TIMESTAMP_LTZ(spell * 10 + 10, 0) AS window_end, COUNT(*) AS bids
FROM (SELECT bidder, UNIX_TIMESTAMP() / 10 AS spell FROM bid) GROUP BY bidder, spell;

-- q13
SELECT * FROM (SELECT auction, bidder, price, `dateTime`, side_entry(MOD(auction, 10000)) AS `value` FROM bid) WHERE `value` IS NOT NULL;

-- q14
SELECT auction, bidder, euros AS price, `dateTime`, extra, CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, 'c', '')) AS cs,
  CASE WHEN h BETWEEN 8 AND 18 THEN 'dayTime' WHEN h IN (7, 19) THEN 'otherTime' ELSE 'nightTime' END AS `period`
FROM (SELECT *, price * 0.908 AS euros, MOD(`dateTime` / 3600000, 24) AS h FROM bid) WHERE euros > 1000000 AND euros < 50000000;

-- q15, by window_start
SELECT TO_TIMESTAMP_LTZ(d * 86400000, 3) AS window_start, TO_TIMESTAMP_LTZ((d + 1) * 86400000, 3) AS window_end, COUNT(*) AS bids,
  COUNT(*) FILTER (WHERE price < 10000) AS cheap_bids,
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middling_bids,
  COUNT(*) FILTER (WHERE price >= 1000000) AS dear_bids,
  COUNT(DISTINCT bidder) AS bidders,
  COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS cheap_bidders,
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middling_bidders,
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS dear_bidders,
  COUNT(DISTINCT auction) AS auctions,
  COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS cheap_auctions,
  COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS middling_auctions,
  COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000) AS dear_auctions
FROM (SELECT *, `dateTime` / 86400000 AS d FROM bid) GROUP BY d;

-- q16, by channel, window_start
SELECT channel, TO_TIMESTAMP_LTZ(d * 86400000, 3) AS window_start, TO_TIMESTAMP_LTZ((d + 1) * 86400000, 3) AS window_end,
  DATE_FORMAT(TO_TIMESTAMP_LTZ(MAX(`dateTime`), 3), 'HH:mm') AS `minute`, COUNT(*) AS bids,
  COUNT(*) FILTER (WHERE price < 10000) AS cheap_bids,
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middling_bids,
  COUNT(*) FILTER (WHERE price >= 1000000) AS dear_bids,
  COUNT(DISTINCT bidder) AS bidders,
  COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS cheap_bidders,
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middling_bidders,
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS dear_bidders,
  COUNT(DISTINCT auction) AS auctions,
  COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS cheap_auctions,
  COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS middling_auctions,
  COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000) AS dear_auctions
FROM (SELECT *, `dateTime` / 86400000 AS d FROM bid) GROUP BY channel, d;

-- q17, by auction, window_start
SELECT auction, TO_TIMESTAMP_LTZ(d * 86400000, 3) AS window_start, TO_TIMESTAMP_LTZ((d + 1) * 86400000, 3) AS window_end, COUNT(*) AS bids,
  COUNT(*) FILTER (WHERE price < 10000) AS cheap_bids,
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middling_bids,
  COUNT(*) FILTER (WHERE price >= 1000000) AS dear_bids,
  MIN(price) AS lowest, MAX(price) AS highest, SUM(price) AS total, SUM(price) / COUNT(*) AS average
FROM (SELECT *, `dateTime` / 86400000 AS d FROM bid) GROUP BY auction, d;

-- q18, by bidder, auction
SELECT bidder, auction, price, channel, url, `dateTime`, extra
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY event_time DESC) AS place FROM bid) WHERE place = 1;

-- q19, by auction, rank
SELECT auction, bidder, price, channel, url, `dateTime`, extra, `rank`
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS `rank` FROM bid) WHERE `rank` <= 10;

-- q20
SELECT b.auction, bidder, price, channel, url, b.`dateTime`, itemName, seller, expires
FROM bid b JOIN auction a ON b.auction = a.id WHERE category = 10;

-- q21
SELECT * FROM (
  SELECT auction, bidder, price, channel,
    CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
      ELSE REGEXP_EXTRACT(url, '(?:^|&)channel_id=([^&]*)', 1) END AS channel_id
  FROM bid)
WHERE channel_id IS NOT NULL;

-- q22
SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 3) AS dir1, SPLIT_INDEX(url, '/', 4) AS dir2, SPLIT_INDEX(url, '/', 5) AS dir3 FROM bid;
