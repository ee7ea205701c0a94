-- Revenue by product and minute, from the topic "orders" of `mbatch broker --topic orders:4`.
-- A record looks like {"product":"tea","amount":2,"price":4.80,"ts":"2024-03-01T09:30:00Z"}.
CREATE TABLE orders (
  product STRING, amount INT, price DECIMAL(8,2), ts TIMESTAMP,
  WATERMARK FOR ts AS ts - INTERVAL '10' SECOND
) WITH ('connector' = 'kafka', 'kafka.bootstrap.servers' = '127.0.0.1:9092', 'subscribe' = 'orders', 'format' = 'json');

CREATE TABLE sales WITH ('connector' = 'file', 'path' = 'out', 'format' = 'parquet');

INSERT INTO sales
SELECT window.start AS minute, product, count(*) AS orders, sum(amount * price) AS revenue
FROM orders GROUP BY window(ts, '1 minute'), product;
