CREATE TABLE clicks (
  user STRING, page STRING, ts TIMESTAMP,
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'file', 'path' = 'clicks.csv', 'format' = 'csv', 'header' = 'true');

SELECT * FROM sessionize(TABLE(clicks) PARTITION BY user ORDER BY ts);
