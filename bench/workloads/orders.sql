-- Work for SQLite: inserts, an index, a join, grouping and an update, on $rows rows.

CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, amount INTEGER, note TEXT);

WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < $rows)
INSERT INTO orders SELECT n, n * 7919 % 1009, n * 104729 % 997, printf('order %08x', n * 2654435761) FROM numbers;
INSERT INTO customers SELECT DISTINCT customer, 'customer ' || customer FROM orders;
CREATE INDEX by_customer ON orders (customer, amount);

SELECT name, sum(amount) AS total FROM customers JOIN orders ON customer = customers.id
GROUP BY name ORDER BY total DESC, name LIMIT 3;
UPDATE orders SET amount = amount + 1 WHERE note LIKE '%a_b%';
SELECT count(DISTINCT note), sum(amount) FROM orders;
