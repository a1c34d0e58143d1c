-- A hundred orders have each reference. Only `indexed_orders` can find them without a scan.
CREATE TABLE customers AS SELECT id, 'customer ' || id AS name FROM generate_series(1, 1000) id;
ALTER TABLE customers ADD PRIMARY KEY (id);
CREATE TABLE orders AS
SELECT id, 'R-secret-' || id % 5000 AS reference, id % 997 + 1 AS customer_id FROM generate_series(1, 500000) id;
CREATE TABLE indexed_orders AS SELECT * FROM orders WHERE reference LIKE '%7';
CREATE INDEX ON indexed_orders (reference);
ANALYZE;
